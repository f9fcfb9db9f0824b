"""Adds up what a policy's choices earned, within each episode and then over episodes."""

import functools
from collections.abc import Callable

import numpy as np

from fastbandit.kernels.bandits.study import tape
from fastbandit.kernels.jit import inline, specialised
from fastbandit.kernels.lanes import View, first_index, flat, lanes_of, like, total, where

REGRET, REWARD, LATE_BEST, N_TOTALS = range(4)  # the items of `totals`
_LANE_NUMBERS = np.arange(64.0)
_MOST_COMPARED_ARMS = 24  # beyond, it is quicker to count pulls one lane at a time


@functools.cache
def tallier(width: int, block: int) -> Callable:
    """The kernel that adds a chunk of choices to each episode's sums."""

    def tally(
        start: int,
        stop: int,
        all_choices: np.ndarray,
        totals: np.ndarray,
        pulls: np.ndarray,
        curves: np.ndarray,
        recorded_rounds: np.ndarray,
        first_round: int,
        n_rounds: int,
        late_round: int,
    ) -> None:
        """Add to `totals`, and to `pulls`, which has an item for each arm. Both are float64.

        Item i of `curves` is overwritten with the cumulative regret after `recorded_rounds[i]`,
        as far as this chunk reaches. Plays of a best arm are counted from `late_round` on.
        """
        for episode in range(start, stop, width):
            choices = lanes_of(all_choices, episode, width, block)
            sums = lanes_of(totals, episode, width, block)
            curve = lanes_of(curves, episode, width, block)
            regret, earned, late_best = sums[REGRET], sums[REWARD], sums[LATE_BEST]
            point = 0
            for turn in range(n_rounds):
                choice = choices[tape.CHOICE_SIZE * turn :]
                regret += like(sums, choice[tape.REGRET])
                earned += like(sums, choice[tape.REWARD])
                if first_round + turn >= late_round:
                    late_best += like(sums, choice[tape.REGRET] == 0.0)
                if first_round + turn + 1 == recorded_rounds[point]:
                    curve[point] = regret
                    point += 1
            sums[REGRET], sums[REWARD], sums[LATE_BEST] = regret, earned, late_best
            if width > 1 and pulls.shape[1] <= _MOST_COMPARED_ARMS:
                _count_in_lanes(choices, n_rounds, lanes_of(pulls, episode, width, block))
                continue
            for turn in range(n_rounds):
                for one in range(episode, episode + width):
                    arm = lanes_of(all_choices, one, 1, block)[tape.CHOICE_SIZE * turn + tape.ARM]
                    lanes_of(pulls, one, 1, block)[first_index(arm, arm == arm)] += 1.0

    return specialised(tally, width, block)


@inline
def _count_in_lanes(choices: View, n_rounds: int, pulls: View) -> None:
    """Count four arms in each pass, with the counts in registers."""
    n_arms = len(pulls)
    for low in range(0, n_arms, 4):
        a = b = c = d = like(choices, 0.0)
        for turn in range(n_rounds):
            arm = choices[tape.CHOICE_SIZE * turn + tape.ARM]
            a = where(arm == like(arm, low), a + 1.0, a)
            b = where(arm == like(arm, low + 1), b + 1.0, b)
            c = where(arm == like(arm, low + 2), c + 1.0, c)
            d = where(arm == like(arm, low + 3), d + 1.0, d)
        # The count of an arm past the last is 0, so it may be added to any.
        pulls[low] += like(pulls, a)
        pulls[min(low + 1, n_arms - 1)] += like(pulls, b)
        pulls[min(low + 2, n_arms - 1)] += like(pulls, c)
        pulls[min(low + 3, n_arms - 1)] += like(pulls, d)


@functools.cache
def summariser(block: int) -> Callable:
    """The kernel that reduces the episodes' regret curves to one."""

    def summarise(
        curves: np.ndarray, count: int, moments: np.ndarray, start: int, stop: int
    ) -> None:
        """Overwrite columns `start` to `stop` of `moments`, from the first items of `curves`.

        Its rows are the mean over `count` episodes, and the sum of squared deviations from it.
        """
        lane = flat(_LANE_NUMBERS, block)[0]
        for point in range(stop - start):
            # Sums about one episode's value lose nothing when all episodes are alike.
            pivot = curves[0, point, 0]
            deviations = squares = like(lane, 0.0)
            for episode in range(0, count, block):
                regret = lanes_of(curves, episode, block, block)[point]
                deviation = where(lane < count - episode, regret - pivot, 0.0)
                deviations += deviation
                squares += deviation * deviation
            write_moments(moments, start + point, count, pivot, total(deviations), total(squares))

    return specialised(summarise, block)


@inline
def write_moments(
    moments: np.ndarray, point: int, count: int, pivot: float, deviations: float, squares: float
) -> None:
    """Turn sums about `pivot` into the mean, and the sum of squares about it."""
    shift = deviations / count
    moments[0, point] = pivot + shift
    moments[1, point] = max(squares - count * shift * shift, 0.0)
