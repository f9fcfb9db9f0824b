"""Runs one task: some policies, on a range of episodes."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fastbandit.bandits.devices.episodes import EpisodeRange
from fastbandit.bandits.study.outcome import BAND_EPISODES, Outcome, band_marks
from fastbandit.bandits.study.plan import Group
from fastbandit.bandits.study.player import new_player
from fastbandit.bandits.study.spec import StudySpec
from fastbandit.bandits.worlds.tape import Tape
from fastbandit.kernels.bandits.study import play


class Stage:
    """A world's tape, a chunk of rounds at a time, and what a player did on it."""

    def __init__(self, spec: StudySpec, episodes: EpisodeRange, chunk: int) -> None:
        env = spec.env
        self.write = env.writer(episodes, spec.rounds)
        self.tape = Tape(episodes, chunk, env.n_features, env.n_arms, env.tape_step)
        self.played = episodes.empty(3 * chunk)


class Result(NamedTuple):
    first: int
    outcomes: dict[str, Outcome]


def run_task(
    spec: StudySpec, group: Group, episodes: EpisodeRange, advance: Callable[[int], None]
) -> Result:
    """`advance(n)` hears of every n rounds played, and may raise to end the task."""
    stage = Stage(spec, episodes, group.chunk)
    players = {name: new_player(spec, name, episodes) for name in group.names}
    ledgers = {name: _Ledger(spec, episodes, group.chunk) for name in group.names}
    for first_round, n_rounds in spec.spans(0, spec.rounds, group.lengths()):
        stage.write(stage.tape, first_round, n_rounds)
        for name, player in players.items():
            player.play(stage.tape, stage.played, first_round, n_rounds)
            ledgers[name].enter(stage, first_round, n_rounds)
            episodes.device.wait()
            advance(n_rounds * episodes.count)
    return Result(episodes.first, {name: ledger.outcome() for name, ledger in ledgers.items()})


class _Ledger:
    """What one policy has earned so far."""

    def __init__(self, spec: StudySpec, episodes: EpisodeRange, chunk: int) -> None:
        self.spec, self.episodes = spec, episodes
        self.totals = episodes.zeros(3, np.float64)
        self.tally, self.marks = episodes.kernel(play.tallier), episodes.device.put(spec.marks)
        self.moments = episodes.device.put(np.zeros((2, len(spec.marks))))
        self.band_marks = band_marks(spec.marks)
        sampled = min(max(BAND_EPISODES - episodes.first, 0), episodes.count)
        self.sample = np.empty((len(self.band_marks), sampled), np.float32)
        self.curves = episodes.zeros(min(chunk // spec.marks[0] + 2, len(spec.marks)), np.float64)

    def enter(self, stage: Stage, first_round: int, n_rounds: int) -> None:
        spec, episodes = self.spec, self.episodes
        start, stop = spec.marks.searchsorted((first_round + 1, first_round + n_rounds + 1))
        self.tally(
            stage.played,
            self.totals,
            self.curves,
            self.marks[int(start) :],
            first_round,
            n_rounds,
            spec.late_round,
        )
        episodes.device.summarise(self.curves, episodes.count, self.moments, start, stop)
        low, high = self.band_marks.searchsorted((start, stop))
        if low < high and (sampled := self.sample.shape[1]):
            curves = episodes.device.get(self.curves[: -(-sampled // episodes.width)])
            noted = episodes.columns(curves[:, self.band_marks[low:high] - start])
            self.sample[low:high] = noted[:, :sampled]

    def outcome(self) -> Outcome:
        totals, (mean, squares) = map(self.episodes.device.get, (self.totals, self.moments))
        return Outcome(self.episodes.columns(totals), mean, squares, self.sample)
