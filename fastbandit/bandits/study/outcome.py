"""One policy's results, in memory that does not grow with episodes × rounds."""

from dataclasses import dataclass

import numpy as np

from fastbandit.bandits.study.spec import StudySpec
from fastbandit.kernels.bandits.study.tally import N_TOTALS

QUANTILE_EPISODES = 2048  # quantiles by round are of the first so many episodes


@dataclass
class Outcome:
    """The results of a study's episodes, or of one task's."""

    totals: np.ndarray  # final regret, total reward and late best-arm plays × episodes
    mean: np.ndarray  # of the cumulative regret, at each of the spec's `curve_rounds`
    squares: np.ndarray  # the sum of its squared deviations from that mean
    sample: np.ndarray  # cumulative regret, `quantile_rounds` × the first QUANTILE_EPISODES
    pulls: np.ndarray  # of each arm, summed over episodes
    simple_regret: np.ndarray  # one number, summed over episodes; NaN if it is not known

    @staticmethod
    def shapes(spec: StudySpec) -> list[tuple[int, ...]]:
        sample = (len(spec.quantile_rounds), min(spec.episodes, QUANTILE_EPISODES))
        curve = spec.curve_rounds.shape
        return [(N_TOTALS, spec.episodes), curve, curve, sample, (spec.env.n_arms,), (1,)]

    @classmethod
    def blank(cls, spec: StudySpec) -> "Outcome":
        totals, mean, squares, sample, *sums = map(np.zeros, cls.shapes(spec))
        return cls(totals, mean, squares, sample.astype(np.float32), *sums)

    def include(self, first: int, part: "Outcome") -> None:
        """Take in the episodes from `first` on, given that all earlier ones are in."""
        count = part.totals.shape[1]
        self.totals[:, first : first + count] = part.totals
        self.sample[:, first : first + count] = part.sample
        self.pulls += part.pulls
        self.simple_regret += part.simple_regret
        # Chan, Golub and LeVeque's update of a mean and a sum of squares.
        shift = part.mean - self.mean
        self.mean += shift * (count / (first + count))
        self.squares += part.squares + shift**2 * (first * count / (first + count))
