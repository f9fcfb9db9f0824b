"""Learn a batch one row after another, on any number of lanes."""

from fastbandit.kernels.bandits import step
from fastbandit.kernels.bandits.layout import DISCOUNT, Agent, row_at
from fastbandit.kernels.bandits.learners.base import Learner
from fastbandit.kernels.bandits.models.base import Model
from fastbandit.kernels.jit import inline
from fastbandit.kernels.lanes import View
from fastbandit.kernels.maths import GOLDEN


@inline
def _learn(
    model: Model, agent: Agent, rows: View, n_rows: int, clock: float, predicted: bool, stride: int
) -> None:
    index = 0
    for done in range(n_rows):
        step.learn(model, agent, row_at(rows, index, len(agent.x)), clock + done, predicted)
        index += stride - (n_rows if index + stride >= n_rows else 0)


@inline
def learn_in_order(
    model: Model, agent: Agent, rows: View, n_rows: int, clock: float, predicted: bool
) -> None:
    _learn(model, agent, rows, n_rows, clock, predicted, 1)


@inline
def learn_mixed(
    model: Model, agent: Agent, rows: View, n_rows: int, clock: float, predicted: bool
) -> None:
    """An approximate update is biased by rows that come sorted, by reward above all. Mix them."""
    _learn(model, agent, rows, n_rows, clock, predicted, mixing_stride(n_rows, agent.settings))


@inline
def mixing_stride(n_rows: int, settings: View) -> int:
    """Steps of this length, wrapping round, visit each row once and always spread evenly.

    Under a discount the order of the rows is part of their meaning, and is kept.
    """
    stride = int(n_rows * GOLDEN) if n_rows > 2 and settings[DISCOUNT] == 1.0 else 1
    while stride > 1:
        divisor, rest = n_rows, stride
        while rest:
            divisor, rest = rest, divisor % rest
        if divisor == 1:
            return stride
        stride += 1
    return 1


IN_ORDER = Learner(learn_in_order, most_rows=lambda problem: min(problem.n_rows, 1024))
MIXED = Learner(learn_mixed, order="mixed")
