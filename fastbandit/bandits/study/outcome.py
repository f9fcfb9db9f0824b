"""One policy's results, in memory that does not grow with episodes × rounds."""

import math
from dataclasses import dataclass

import numpy as np

BAND_EPISODES = 2048
_MOST_BAND_MARKS = 100


def band_marks(marks: np.ndarray) -> np.ndarray:
    """The indices of the marks at which quantile bands are kept."""
    step = math.ceil(len(marks) / _MOST_BAND_MARKS)
    return np.arange((len(marks) - 1) % step, len(marks), step)


@dataclass
class Outcome:
    totals: np.ndarray  # final regret, total reward and late best-arm plays × episodes
    mean: np.ndarray  # of the cumulative regret at each mark
    squares: np.ndarray  # the sum of its squared deviations from that mean
    sample: np.ndarray  # cumulative regret at band marks × the first BAND_EPISODES episodes

    @staticmethod
    def shapes(episodes: int, marks: np.ndarray) -> list[tuple[int, ...]]:
        sample = (len(band_marks(marks)), min(episodes, BAND_EPISODES))
        return [(3, episodes), marks.shape, marks.shape, sample]

    @classmethod
    def blank(cls, episodes: int, marks: np.ndarray) -> "Outcome":
        totals, mean, squares, sample = cls.shapes(episodes, marks)
        return cls(
            np.empty(totals), np.zeros(mean), np.zeros(squares), np.empty(sample, np.float32)
        )

    def include(self, first: int, part: "Outcome") -> None:
        """Take in the episodes from `first` on, given that all earlier ones are in."""
        count = part.totals.shape[1]
        self.totals[:, first : first + count] = part.totals
        self.sample[:, first : first + count] = part.sample
        shift = part.mean - self.mean
        self.mean += shift * (count / (first + count))
        self.squares += part.squares + shift**2 * (first * count / (first + count))
