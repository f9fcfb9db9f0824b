"""The ε-greedy rule and its schedules."""

from fastbandit.bandits.limits import MAX_ROUNDS
from fastbandit.checks import one_of, real_number, whole_number
from fastbandit.kernels.bandits.rules import general
from fastbandit.kernels.bandits.rules.base import Rule

_SCHEDULES = {
    "constant": general.CONSTANT,
    "decreasing": general.DECREASING,
    "explore_first": general.EXPLORE_FIRST,
}


class EpsilonRule:
    def _set_epsilon(self, epsilon: float, schedule: str, explore_rounds: int) -> None:
        self.epsilon = real_number("epsilon", epsilon, 0, 1)
        self.schedule = one_of("schedule", schedule, _SCHEDULES)
        self.explore_rounds = whole_number("explore_rounds", explore_rounds, 1, MAX_ROUNDS)

    def rule(self) -> tuple[Rule, tuple[float, ...]]:
        return general.EPSILON_GREEDY, (
            self.epsilon,
            _SCHEDULES[self.schedule],
            self.explore_rounds,
        )
