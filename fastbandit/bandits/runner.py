"""Runs one task: some policies, on a cohort of episodes."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fastbandit.bandits.cohort import Cohort
from fastbandit.bandits.design import Design
from fastbandit.bandits.outcome import BAND_EPISODES, Outcome, band_marks
from fastbandit.bandits.player import new_player
from fastbandit.bandits.tape import Tape
from fastbandit.bandits.tasks import Group
from fastbandit.kernels.bandits import play


class Stage:
    """A world's tape, a chunk of rounds at a time, and what a player did on it."""

    def __init__(self, design: Design, cohort: Cohort, chunk: int) -> None:
        env = design.env
        self.write = env.writer(cohort, design.rounds)
        self.tape = Tape(cohort, chunk, env.n_features, env.n_arms, env.tape_step)
        self.played = cohort.empty(3 * chunk)


class Result(NamedTuple):
    first: int
    outcomes: dict[str, Outcome]


def run_task(
    design: Design, group: Group, cohort: Cohort, advance: Callable[[int], None]
) -> Result:
    """`advance(n)` hears of every n rounds played, and may raise to end the task."""
    stage = Stage(design, cohort, group.chunk)
    players = {name: new_player(design, name, cohort) for name in group.names}
    ledgers = {name: _Ledger(design, cohort, group.chunk) for name in group.names}
    for first_round, n_rounds in design.spans(0, design.rounds, group.lengths()):
        stage.write(stage.tape, first_round, n_rounds)
        for name, player in players.items():
            player.play(stage.tape, stage.played, first_round, n_rounds)
            ledgers[name].enter(stage, first_round, n_rounds)
            cohort.device.wait()
            advance(n_rounds * cohort.count)
    return Result(cohort.first, {name: ledger.outcome() for name, ledger in ledgers.items()})


class _Ledger:
    """What one policy has earned so far."""

    def __init__(self, design: Design, cohort: Cohort, chunk: int) -> None:
        self.design, self.cohort = design, cohort
        self.totals = cohort.zeros(3, np.float64)
        self.tally, self.marks = cohort.kernel(play.tallier), cohort.device.put(design.marks)
        self.moments = cohort.device.put(np.zeros((2, len(design.marks))))
        self.band_marks = band_marks(design.marks)
        sampled = min(max(BAND_EPISODES - cohort.first, 0), cohort.count)
        self.sample = np.empty((len(self.band_marks), sampled), np.float32)
        self.curves = cohort.zeros(min(chunk // design.marks[0] + 2, len(design.marks)), np.float64)

    def enter(self, stage: Stage, first_round: int, n_rounds: int) -> None:
        design, cohort = self.design, self.cohort
        start, stop = design.marks.searchsorted((first_round + 1, first_round + n_rounds + 1))
        self.tally(
            stage.played,
            self.totals,
            self.curves,
            self.marks[int(start) :],
            first_round,
            n_rounds,
            design.late_round,
        )
        cohort.device.summarise(self.curves, cohort.count, self.moments, start, stop)
        low, high = self.band_marks.searchsorted((start, stop))
        if low < high and (sampled := self.sample.shape[1]):
            curves = cohort.device.get(self.curves[: -(-sampled // cohort.width)])
            noted = cohort.columns(curves[:, self.band_marks[low:high] - start])
            self.sample[low:high] = noted[:, :sampled]

    def outcome(self) -> Outcome:
        totals, (mean, squares) = map(self.cohort.device.get, (self.totals, self.moments))
        return Outcome(self.cohort.columns(totals), mean, squares, self.sample)
