"""The results of `simulate`."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from fastbandit.archive import FilePath, write_archive
from fastbandit.bandits.study.outcome import Outcome, band_marks
from fastbandit.bandits.study.replay import Episode, replay
from fastbandit.bandits.study.saved import study_content
from fastbandit.bandits.study.spec import StudySpec
from fastbandit.checks import finite_array, one_of, whole_number
from fastbandit.kernels.bandits.study.play import LATE_BEST, REGRET, REWARD
from fastbandit.memory import require_memory

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

_PAIR = ("policy", "against")
_PAIRED_NUMBERS = 2**16  # at a time, to stay in the cache


class Study:
    """The regret of some policies over the same episodes.

    A round's regret is the best arm's expected reward less the played arm's. Errors and
    intervals need two episodes; with one they are NaN.
    """

    def __init__(self, spec: StudySpec, outcomes: dict[str, Outcome]) -> None:
        self._spec, self._outcomes = spec, outcomes
        self.names = list(outcomes)
        self.env, self.rounds, self.episodes = spec.env, spec.rounds, spec.episodes
        self.seed, self.batch_size = spec.seed, spec.batch_size
        self.device = spec.device

    @property
    def policies(self) -> dict[str, Any]:
        """A fresh copy of each policy, by name."""
        return {name: policy.replace() for name, policy in self._spec.policies.items()}

    @property
    def final_regret(self) -> pd.DataFrame:
        """Each episode's total regret, a column per policy."""
        return self._frame("episode", range(self.episodes), lambda outcome: outcome.totals[REGRET])

    @property
    def late_best_rate(self) -> pd.DataFrame:
        """How often each episode played a best arm in its last tenth, a column per policy."""
        n_late = self.rounds - self._spec.late_round
        return self._frame("episode", range(self.episodes), lambda o: o.totals[LATE_BEST] / n_late)

    @property
    def regret(self) -> pd.DataFrame:
        """Mean cumulative regret by round, at no more than 1,000 rounds."""
        return self._frame("round", self._spec.marks, lambda outcome: outcome.mean)

    @property
    def regret_error(self) -> pd.DataFrame:
        """The standard error of `regret`."""
        pairs = self.episodes * (self.episodes - 1) or math.nan
        return self._frame("round", self._spec.marks, lambda one: np.sqrt(one.squares / pairs))

    def regret_quantile(self, q: float) -> pd.DataFrame:
        """A quantile of cumulative regret by round, over the first 2,048 episodes."""
        level, marks = finite_array("q", q, 0), self._spec.marks
        return self._frame(
            "round", marks[band_marks(marks)], lambda one: np.quantile(one.sample, level, axis=1)
        )

    def summary(self) -> pd.DataFrame:
        """A row per policy.

        Final regret's mean with its 95% interval, its median and tail quantiles; the mean reward
        per round; and how often a best arm was played in the last tenth of the rounds.
        """
        import pandas as pd

        late_rounds = self.rounds - self._spec.late_round
        rows = {}
        for name, outcome in self._outcomes.items():
            regret = outcome.totals[REGRET]
            rows[name] = (
                *self._interval(regret),
                *np.quantile(regret, (0.5, 0.9, 0.99)),
                outcome.totals[REWARD].mean() / self.rounds,
                outcome.totals[LATE_BEST].mean() / late_rounds,
            )
        columns = ["regret", "low", "high", "median", "q90", "q99", "reward", "late_best_rate"]
        return pd.DataFrame.from_dict(rows, orient="index", columns=columns).rename_axis("policy")

    def compare(self, baseline: str | None = None) -> pd.DataFrame:
        """Paired differences of final regret, `policy` less `against`, with 95% intervals.

        `won` and `tied` are the shares of episodes in which `policy` had less, and as much.
        There is a row for each pair, or for each other policy against a `baseline`.
        """
        import pandas as pd

        names = list(self._outcomes)
        if baseline is None:
            require_memory(40 * len(names) ** 2, "a row for each pair", "give a baseline")
            first, second = np.triu_indices(len(names), 1)
        else:
            place = names.index(one_of("baseline", baseline, names))
            first = np.delete(np.arange(len(names)), place)
            second = np.full_like(first, place)
        regrets = np.array([outcome.totals[REGRET] for outcome in self._outcomes.values()])
        rows, step = np.empty((len(first), 5)), max(_PAIRED_NUMBERS // self.episodes, 1)
        for span in (slice(start, start + step) for start in range(0, len(rows), step)):
            gaps = regrets[first[span]] - regrets[second[span]]
            shares = (gaps < 0).mean(axis=1), (gaps == 0).mean(axis=1)
            rows[span] = np.column_stack([*self._interval(gaps), *shares])
        levels = np.sort(np.array(names, object))
        codes = levels.searchsorted(np.array(names, object))
        index = pd.MultiIndex([levels] * 2, [codes[first], codes[second]], names=_PAIR)
        return pd.DataFrame(rows, index, ["difference", "low", "high", "won", "tied"])

    def episode(self, name: str, i: int = 0) -> Episode:
        """Play episode `i` of a policy again, exactly, and keep all that happened."""
        name = one_of("name", name, self.names)
        i = whole_number("the episode", i, 0, self.episodes - 1)
        episode = replay(self._spec, name, i)
        if not math.isclose(episode.regret.sum(), self._outcomes[name].totals[REGRET, i]):
            raise RuntimeError(
                "the replay differs from the study: it ran on another kind of machine or another "
                "version of fastbandit, or your own code has changed or does not keep to its seed"
            )
        return episode

    def save(self, path: FilePath) -> None:
        """Write a file for `fb.load`, with the results and the settings, any data set included."""
        write_archive(path, "study", study_content(self._spec, self._outcomes))

    def plot(self, ax: Axes | None = None, *, band: Any = "interval", policies: Any = None) -> Axes:
        """Draw cumulative regret by round, for all the policies or those named.

        `band` is "interval" for the mean and its 95% interval; "quantiles" for the median and the
        10% to 90% quantiles, or two other levels such as (0.01, 0.99); or None for the mean alone.
        """
        from fastbandit.bandits.plots.regret import plot_regret

        return plot_regret(self, ax, band, policies)

    def plot_final_regret(self, ax: Axes | None = None, *, policies: Any = None) -> Axes:
        """Draw a histogram of the episodes' final regret, for all the policies or those named."""
        from fastbandit.bandits.plots.final_regret import plot_final_regret

        regrets = {name: outcome.totals[REGRET] for name, outcome in self._outcomes.items()}
        return plot_final_regret(regrets, ax, policies)

    def plot_sweep(
        self,
        ax: Axes | None = None,
        *,
        x: str | None = None,
        y: str | None = None,
        value: str = "regret",
    ) -> Axes:
        """Draw a column of `summary()` as a heat map over the options in which policies differ.

        Columns are the option `x`, by default the one with most values. Rows are `y` and any
        other option that varies. The best cell is outlined.
        """
        from fastbandit.bandits.plots.heat_map import plot_heat_map

        return plot_heat_map(self, ax, x, y, value)

    @property
    def interval_factor(self) -> float:
        """How many standard errors make half of a 95% interval."""
        from scipy.special import stdtrit

        return float(stdtrit(self.episodes - 1, 0.975)) if self.episodes > 1 else math.nan

    def __repr__(self) -> str:
        size = f"{self.episodes:,} episodes of {self.rounds:,} rounds"
        return f"Study({len(self.names)} policies in {self.env!r}, {size})"

    def _interval(self, values: np.ndarray) -> tuple[Any, Any, Any]:
        """Of the mean over the last axis."""
        mean = values.mean(axis=-1)
        half = self.interval_factor * values.std(axis=-1) / math.sqrt(max(self.episodes - 1, 1))
        return mean, mean - half, mean + half

    def _frame(
        self, index_name: str, index: Sequence | np.ndarray, column: Callable[[Outcome], np.ndarray]
    ) -> pd.DataFrame:
        import pandas as pd

        columns = {name: column(outcome) for name, outcome in self._outcomes.items()}
        frame = pd.DataFrame(columns, index=pd.Index(index, name=index_name, copy=True))
        return frame.rename_axis(columns="policy")
