"""Action values by (subset, action), zero until tried.

A subset is known by its entry in the table of subsets. `heads[subset]` starts a chain through
`links`, whose rows are (action, next link or -1); `values` holds each link's Q.
"""

import numpy as np

from fastbandit.kernels.jit import inline, kernel

ACTION, NEXT = range(2)


@inline
def _find(heads: np.ndarray, links: np.ndarray, state: int, action: int) -> int:
    link = heads[state]
    while link >= 0 and links[link, ACTION] != action:
        link = links[link, NEXT]
    return link


@kernel
def choose(
    table: tuple,
    state: int,
    actions: np.ndarray,
    bonuses: np.ndarray,
    sizes: np.ndarray,
    draw: float,
) -> int:
    """Return the position of the action with the highest Q + bonus.

    Ties go to the least of `sizes`, and then by `draw`, which is uniform on [0, 1).
    `bonuses` is overwritten with the sums.
    """
    heads, links, values = table
    best = ties = 0
    for position in range(len(actions)):
        link = _find(heads, links, state, actions[position])
        if link >= 0:
            bonuses[position] += values[link]
        if bonuses[position] == bonuses[best] and sizes[position] == sizes[best]:
            ties += 1
        elif bonuses[position] > bonuses[best] or (
            bonuses[position] == bonuses[best] and sizes[position] < sizes[best]
        ):
            best, ties = position, 1
    skip = int(draw * ties)
    for position in range(best, len(actions)):
        if bonuses[position] == bonuses[best] and sizes[position] == sizes[best]:
            if skip == 0:
                return position
            skip -= 1
    return best


@kernel
def update(
    table: tuple,
    n_links: int,
    n_actions: int,
    state: int,
    action: int,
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
    link = _find(heads, links, state, action)
    if link < 0:
        link = n_links
        links[link, ACTION], links[link, NEXT] = action, heads[state]
        heads[state], values[link] = link, 0.0
        n_links += 1
    values[link] = (1.0 - rate) * values[link] + rate * (reward + gamma * future)
    return n_links
