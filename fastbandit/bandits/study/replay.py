"""One episode of a study, played again in full detail."""

import bisect
import dataclasses
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from fastbandit.archive import FilePath
from fastbandit.bandits.study import plan
from fastbandit.bandits.study.player import Player, new_player
from fastbandit.bandits.study.posteriors import Posteriors
from fastbandit.bandits.study.run import Stage
from fastbandit.bandits.study.spec import StudySpec, thinned_rounds
from fastbandit.memory import require_memory

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_SNAPSHOTS = 10_000
_SNAPSHOT_NUMBERS = 20_000_000


@dataclass(frozen=True, repr=False)
class Episode:
    """Arrays have a row for each round."""

    name: str
    index: int
    labels: Sequence[Hashable]  # of the arms
    contexts: np.ndarray
    expected: np.ndarray  # every arm's mean reward
    arms: np.ndarray  # indices into `labels`
    rewards: np.ndarray
    regret: np.ndarray  # of each round alone
    posteriors: Posteriors | None

    @property
    def cumulative_regret(self) -> np.ndarray:
        return self.regret.cumsum()

    def plot(self, ax: "Axes | None" = None, *, rounds: Any = None, arms: Any = None) -> "Axes":
        """Draw the choices and their rewards over time, a row an arm, shaded where it was best.

        `rounds` is a count or (first, last). `arms` lists labels; by default, the most played.
        """
        from fastbandit.bandits.plots.choices import plot_choices

        return plot_choices(self, ax, rounds, arms)

    def plot_posterior(
        self,
        ax: Any = None,
        *,
        after: int | None = None,
        feature: int = 0,
        span: tuple[float, float] | None = None,
        arms: Any = None,
    ) -> np.ndarray:
        """Draw the posterior of a feature's weight, and beside it the predicted reward's band.

        `after` is a round, by default the last. The feature runs over `span`, by default its range.
        `ax` is two axes, or one to split; two are returned.
        """
        from fastbandit.bandits.plots.posterior import plot_posterior

        return plot_posterior(self, ax, after, feature, span, arms)

    def animate(
        self,
        path: FilePath,
        ax: Any = None,
        *,
        rounds: Any = None,
        feature: int = 0,
        span: tuple[float, float] | None = None,
        arms: Any = None,
        frames: int = 40,
        fps: int = 5,
        dpi: float = 80,
    ) -> np.ndarray:
        """Write a GIF of `plot` and `plot_posterior` as learning goes on, with their options.

        `ax` is three axes, or one to split; three are returned, at the last frame.
        """
        from fastbandit.bandits.plots.animation import animate

        return animate(self, path, ax, rounds, feature, span, arms, frames, fps, dpi)

    def __repr__(self) -> str:
        rounds, regret = len(self.arms), self.cumulative_regret[-1]
        return f"Episode({self.index} of {self.name!r}: {rounds:,} rounds, regret {regret:.4g})"


def replay(spec: StudySpec, name: str, index: int) -> Episode:
    env, rounds = spec.env, spec.rounds
    group = plan.group(dataclasses.replace(spec, episodes=1), (name,))
    n_bytes = 8 * rounds * (env.n_features + env.n_arms + 5) + group.n_bytes
    require_memory(n_bytes, "this replay", "replay a shorter study")
    episodes = group.episode_range(spec, index, 1)
    player = new_player(spec, name, episodes)
    # Nothing is known of the beliefs of a user's Python object.
    places = player.blueprint.posterior_places() if isinstance(player, Player) else np.arange(0)
    state_size = len(places)
    most = min(_MOST_SNAPSHOTS, max(_SNAPSHOT_NUMBERS // state_size, 1)) if state_size else 1
    snapshots = thinned_rounds(rounds, most)
    chunk = min(group.chunk, max(2**20 // env.n_arms, 1))
    stage = Stage(spec, episodes, chunk)
    contexts, expected = np.empty((rounds, env.n_features)), np.empty((rounds, env.n_arms))
    results = np.empty((rounds, 3))
    states = np.empty((len(snapshots), state_size))

    stops = snapshots.tolist()
    for first, n_rounds in spec.spans(0, rounds, group._replace(chunk=chunk).lengths()):
        stage.write(stage.tape, first, n_rounds)
        now, end = first, first + n_rounds
        if isinstance(player, Player):
            for snapshot in range(bisect.bisect(stops, first), bisect.bisect(stops, end)):
                player.play(stage.tape, stage.played, now, stops[snapshot] - now, now - first)
                states[snapshot], now = player.first_state()[places], stops[snapshot]
            player.play(stage.tape, stage.played, now, end - now, now - first)
        else:
            player.play(stage.tape, stage.played, first, n_rounds)
        contexts[first:end], expected[first:end] = stage.tape.read(0, n_rounds)
        results[first:end] = episodes.device.get(stage.played)[0, : 3 * n_rounds, 0].reshape(-1, 3)

    posteriors = None
    if isinstance(player, Player):
        unbuffered = dataclasses.replace(player.blueprint, buffer_size=0)
        posteriors = Posteriors(unbuffered, snapshots, states)
    arms, regret, rewards = results.T
    return Episode(
        name,
        index,
        env.arms,
        contexts,
        expected,
        arms.astype(np.intp),
        rewards,
        regret,
        posteriors,
    )
