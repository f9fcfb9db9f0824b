"""The ε-greedy rule and its schedules."""

from fastbandit.bandits.limits import MAX_ROUNDS
from fastbandit.bandits.policies.parameters import Setting
from fastbandit.checks import one_of, real_number, whole_number
from fastbandit.kernels.bandits.rules import epsilon_greedy
from fastbandit.kernels.bandits.rules.base import Rule

_SCHEDULES = {
    "constant": epsilon_greedy.CONSTANT,
    "decreasing": epsilon_greedy.DECREASING,
    "explore_first": epsilon_greedy.EXPLORE_FIRST,
}


class EpsilonRule:
    epsilon = Setting(real_number, 0, 1)
    schedule = Setting(one_of, _SCHEDULES)
    explore_rounds = Setting(whole_number, 1, MAX_ROUNDS)

    def rule(self) -> tuple[Rule, tuple[float, ...]]:
        return epsilon_greedy.EPSILON_GREEDY, (
            self.epsilon,
            _SCHEDULES[self.schedule],
            self.explore_rounds,
        )
