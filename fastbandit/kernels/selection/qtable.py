"""Action values by (subset, action), zero until tried.

A subset is known by its entry in the table of subsets, and an action by the entry that it
arrives at. `heads[subset]` starts a chain through `links`, whose rows are (arrival, next link or
-1); `values` holds each link's Q.
"""

import math

import numpy as np

from fastbandit.kernels.jit import inline, kernel

ARRIVAL, NEXT = range(2)
AT_RANDOM, BY_Q, LOOKAHEAD = range(3)  # the last takes the highest Q + fitness


@inline
def _find(heads: np.ndarray, links: np.ndarray, state: int, arrival: int) -> int:
    link = heads[state]
    while link >= 0 and links[link, ARRIVAL] != arrival:
        link = links[link, NEXT]
    return link


@inline
def unit_fitness(score: float, origin: float) -> float:
    """Map a score into [0, 1], keeping the order. An `origin` of NaN says that it lies there."""
    if origin != origin:
        return score if score > 0.0 else 0.0
    return 0.5 + math.atan((score - origin) / (abs(origin) if origin else 1.0)) / math.pi


@kernel
def choose(
    table: tuple,
    known: tuple,
    state: int,
    arrivals: np.ndarray,
    rule: int,
    origin: float,
    draw: float,
    merits: np.ndarray,
) -> int:
    """Return the position of the action that `rule` picks, or -1 if all lead to barred subsets.

    `arrivals` are the entries that the actions lead to, or -1, and `known` has each entry's
    score, size and whether it is barred. Under LOOKAHEAD a tie goes to the smaller subset. Other
    ties go by `draw`, which is uniform on [0, 1). `merits` is scratch, actions × 2.
    """
    heads, links, values = table
    scores, sizes, barred = known
    best, least, ties = -np.inf, 0.0, 0
    for position in range(len(arrivals)):
        arrival, value, size = arrivals[position], 0.0, 0.0
        link = -1 if rule == AT_RANDOM else _find(heads, links, state, arrival)
        if link >= 0:
            value = values[link]
        if rule == LOOKAHEAD:
            value, size = value + unit_fitness(scores[arrival], origin), sizes[arrival]
        if 0 <= arrival < len(barred) and barred[arrival]:
            value = np.nan
        merits[position, 0], merits[position, 1] = value, size
        if value > best or (value == best and size < least):
            best, least, ties = value, size, 0
        ties += value == best and size == least
    skip = int(draw * ties)
    for position in range(len(arrivals)):
        if merits[position, 0] == best and merits[position, 1] == least:
            if skip == 0:
                return position
            skip -= 1
    return -1


@kernel
def update(
    table: tuple,
    n_links: int,
    n_actions: int,
    state: int,
    arrival: int,
    reward: float,
    rate: float,
    gamma: float,
) -> int:
    """Make one Bellman update and return the new number of links. One must be spare."""
    heads, links, values = table
    future, tried = -np.inf, 0
    link = heads[arrival]
    while link >= 0:
        if values[link] > future:
            future = values[link]
        tried += 1
        link = links[link, NEXT]
    if tried < n_actions and future < 0.0:
        future = 0.0
    link = _find(heads, links, state, arrival)
    if link < 0:
        link = n_links
        links[link, ARRIVAL], links[link, NEXT] = arrival, heads[state]
        heads[state], values[link] = link, 0.0
        n_links += 1
    values[link] = (1.0 - rate) * values[link] + rate * (reward + gamma * future)
    return n_links
