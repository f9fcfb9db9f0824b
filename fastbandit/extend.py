"""What a rule or a model of your own is built from. `docs/extending.md` has worked examples."""

from fastbandit.bandits.blueprint import Blueprint, Form
from fastbandit.bandits.context_free import CountPolicy
from fastbandit.bandits.linear import LinearPolicy
from fastbandit.bandits.logistic import LogisticPolicy
from fastbandit.bandits.policy import Policy
from fastbandit.kernels.bandits.agent import Model
from fastbandit.kernels.bandits.choice import Rule
from fastbandit.kernels.bandits.layout import DISCOUNT, LAMBDA, RULE_SETTINGS
from fastbandit.kernels.bandits.rules import EPSILON_GREEDY, THOMPSON, UPPER_BOUND
from fastbandit.kernels.lanes import any_lane, floor, fma, like, maximum, minimum, sqrt, where
from fastbandit.kernels.maths import exp, log, sigmoids
from fastbandit.kernels.random import beta_odds, normal, uniform

__all__ = [
    "DISCOUNT", "EPSILON_GREEDY", "LAMBDA", "RULE_SETTINGS", "THOMPSON", "UPPER_BOUND",
    "Blueprint", "CountPolicy", "Form", "LinearPolicy", "LogisticPolicy", "Model", "Policy", "Rule",
    "any_lane", "beta_odds", "exp", "floor", "fma", "like", "log", "maximum", "minimum", "normal",
    "sigmoids", "sqrt", "uniform", "where",
]  # fmt: skip
