"""Plays one task: a group of policies, on a range of episodes."""

from collections.abc import Callable, Iterator, Mapping

import numpy as np

from fastbandit.bandits.devices.episodes import EpisodeRange
from fastbandit.bandits.study.outcome import QUANTILE_EPISODES, Outcome
from fastbandit.bandits.study.plan import Group
from fastbandit.bandits.study.players.base import Player
from fastbandit.bandits.study.spec import StudySpec
from fastbandit.bandits.worlds.tape import Tape
from fastbandit.kernels.bandits.study import tally

_LARGEST_REUSED = 30 << 20  # glibc's limit is 32 MiB


def play_chunks(
    spec: StudySpec, group: Group, episodes: EpisodeRange, players: Mapping[str, Player]
) -> Iterator[tuple[str, Tape]]:
    """The loop of a study and of a replay: the world writes a chunk, and each player plays it.

    After each play it yields the player's name and the tape, which then holds its choices.
    """
    draw_delays = spec.delay.drawer(episodes, group.chunk)
    for tape in spec.env.chunks(episodes, spec.rounds, group.chunk, group.lengths()):
        tape.delays = draw_delays(len(tape.window))
        for name, player in players.items():
            player.play(tape, tape.window)
            yield name, tape


def run_task(
    spec: StudySpec, group: Group, episodes: EpisodeRange, advance: Callable[[int], None]
) -> dict[str, Outcome]:
    """`advance(n)` is told of every n rounds played, and may raise to end the task."""
    _keep_freed_memory(group.n_bytes)
    players = {name: policy.start(episodes) for name, policy in group.policies.items()}
    tallies = {name: _Tally(spec, episodes, group.chunk) for name in players}
    for name, tape in play_chunks(spec, group, episodes, players):
        tallies[name].add(tape)
        episodes.device.wait()
        advance(len(tape.window) * episodes.count)
    return {name: tallies[name].outcome(player, tape) for name, player in players.items()}


def _keep_freed_memory(n_bytes: int) -> None:
    """Spare each task from faulting its arrays' pages in anew, which can double a short one's time.

    glibc hands freed memory back to the system once there is twice the largest block that it has
    seen freed. So show it one block as large as a task.
    """
    np.empty(min(n_bytes, _LARGEST_REUSED), np.uint8)


class _Tally:
    """What one policy's choices have earned so far."""

    def __init__(self, spec: StudySpec, episodes: EpisodeRange, chunk: int) -> None:
        self._spec, self._episodes, device = spec, episodes, episodes.device
        self._kernel, self._rounds = episodes.kernel(tally.tallier), device.put(spec.curve_rounds)
        self._totals = episodes.zeros(tally.N_TOTALS, np.float64)
        self._pulls = episodes.zeros(spec.env.n_arms, np.float64)
        self._curves = episodes.zeros(spec.most_points(chunk), np.float64)  # of one chunk
        self._moments = device.put(np.zeros((2, len(spec.curve_rounds))))
        self._sampled_points = spec.curve_rounds.searchsorted(spec.quantile_rounds)
        n_sampled = min(max(QUANTILE_EPISODES - episodes.first, 0), episodes.count)
        self._sample = np.empty((len(spec.quantile_rounds), n_sampled), np.float32)

    def add(self, tape: Tape) -> None:
        spec, episodes, window = self._spec, self._episodes, tape.window
        start, stop = spec.curve_rounds.searchsorted((window.start + 1, window.stop + 1))
        sums = self._totals, self._pulls, self._curves
        rounds = self._rounds[int(start) :], window.start, len(window), spec.late_round
        self._kernel(tape.choices, *sums, *rounds)
        episodes.device.summarise(self._curves, episodes.count, self._moments, start, stop)
        low, high = self._sampled_points.searchsorted((start, stop))
        if low < high and (n_sampled := self._sample.shape[1]):
            curves = episodes.device.get(self._curves[: -(-n_sampled // episodes.width)])
            sampled = episodes.columns(curves[:, self._sampled_points[low:high] - start])
            self._sample[low:high] = sampled[:, :n_sampled]

    def outcome(self, player: Player, tape: Tape) -> Outcome:
        """After the last round, which is still on the tape."""
        get, columns = self._episodes.device.get, self._episodes.columns
        mean, squares = get(self._moments)
        pulls = columns(get(self._pulls)).sum(axis=1)
        beliefs = None if self._spec.env.n_features else player.beliefs()
        gaps = np.nan if beliefs is None else _simple_regret(beliefs, tape.last_means()).sum()
        totals = columns(get(self._totals))
        return Outcome(totals, mean, squares, self._sample, pulls, np.array([gaps], np.float64))


def _simple_regret(beliefs: np.ndarray, means: np.ndarray) -> np.ndarray:
    """The gap of the arm believed best, averaged over a tie. Both arrays are arms × episodes."""
    favoured = beliefs == beliefs.max(axis=0)
    gaps = (favoured * (means.max(axis=0) - means)).sum(axis=0, dtype=np.float64)
    return gaps / np.count_nonzero(favoured, axis=0)
