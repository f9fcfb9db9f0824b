"""What a world shows in a run of rounds; `kernels.bandits.play` describes the layout."""

import numpy as np

from fastbandit.bandits.cohort import Cohort
from fastbandit.kernels.bandits import play


class Tape:
    """A writer fills `rounds` and `means`, and says how to read them in `step` and `payout`."""

    def __init__(self, cohort: Cohort, chunk: int, n_features: int, n_arms: int, step: int) -> None:
        """`step` is the most numbers that any round takes in `means`."""
        self.cohort, self.n_features, self.n_arms = cohort, n_features, n_arms
        self.rounds = cohort.empty(chunk * (n_features + 2))
        self.means = cohort.empty(max(chunk * step, n_arms))
        self.step, self.payout = step, play.BY_CHANCE

    def read(self, episode: int, n_rounds: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """One episode's contexts, and every arm's means and rewards, a row a round."""
        block, lane = divmod(episode, self.cohort.width)
        get, n_features, n_arms = self.cohort.device.get, self.n_features, self.n_arms
        rounds = get(self.rounds)[block, :, lane].reshape(-1, n_features + 2)[:n_rounds]
        places = self.step * np.arange(n_rounds)[:, None] + np.arange(n_arms)
        numbers = get(self.means)[block, :, lane]
        means, luck = numbers[places], rounds[:, n_features, None]
        if self.payout == play.LISTED:
            rewards = numbers[places + n_arms]
        else:
            rewards = luck < means if self.payout == play.BY_CHANCE else means + luck
        return rounds[:, :n_features], means, rewards
