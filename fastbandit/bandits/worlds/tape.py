"""What a world shows in a run of rounds; `kernels.bandits.play` describes the layout."""

import numpy as np

from fastbandit.bandits.devices.cpu import Buffer
from fastbandit.bandits.devices.episodes import EpisodeRange
from fastbandit.kernels.bandits.study import play


class Tape:
    """A writer fills `rounds` and `means`, and says how to read them in `step` and `payout`."""

    def __init__(
        self, episodes: EpisodeRange, chunk: int, n_features: int, n_arms: int, step: int
    ) -> None:
        """`step` is the most numbers that any round takes in `means`."""
        self.episodes, self.n_features, self.n_arms = episodes, n_features, n_arms
        self.rounds = episodes.empty(chunk * (n_features + 2))
        self.means = episodes.empty(max(chunk * step, n_arms))
        self.step, self.payout = step, play.BY_CHANCE

    def read(self, episode: int, n_rounds: int) -> tuple[np.ndarray, np.ndarray]:
        """Views of one episode's contexts, and of every arm's means, a row a round."""
        rounds = self._rows(self.rounds, episode, n_rounds, self.n_features + 2)
        means = self._rows(self.means, episode, n_rounds, self.step)
        return rounds[:, : self.n_features], means[:, : self.n_arms]

    def rewards(self, episode: int, n_rounds: int) -> np.ndarray:
        """What every arm would pay."""
        means = self._rows(self.means, episode, n_rounds, self.step)
        if self.payout == play.LISTED:
            return means[:, self.n_arms :]
        luck = self._rows(self.rounds, episode, n_rounds, self.n_features + 2)[:, -2:-1]
        return luck < means if self.payout == play.BY_CHANCE else means + luck

    def _rows(self, buffer: Buffer, episode: int, n_rounds: int, step: int) -> np.ndarray:
        block, lane = divmod(episode, self.episodes.width)
        numbers = self.episodes.device.get(buffer)[block, :, lane]
        if not step:
            return np.broadcast_to(numbers[: self.n_arms], (n_rounds, self.n_arms))
        return numbers[: n_rounds * step].reshape(n_rounds, step)
