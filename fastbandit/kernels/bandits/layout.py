"""Where a policy's numbers lie in its three flat arrays.

settings  the fields below, then the rule's own, in float64 and common to all lanes
state     feature scales | what the arms share | arm 0 | arm 1 | …
work      features | means | variances | scores | a memo per arm | scratch
"""

from typing import NamedTuple

from fastbandit.kernels.jit import inline
from fastbandit.kernels.lanes import View

(
    N_ARMS,
    N_FEATURES,
    N_DIMS,  # the features, and the constant 1 if there is an intercept
    SCALES_SIZE,  # 0 if features are used as given
    SHARED_SIZE,
    ARM_SIZE,
    MEMO_SIZE,
    LAMBDA,
    DISCOUNT,
    MATCH_MOMENTS,
    BUFFER_SIZE,
    RULE_SETTINGS,
) = range(12)


class Agent(NamedTuple):
    """A policy's arrays, cut into views."""

    n_arms: int
    n_features: int
    arm_size: int
    memo_size: int
    settings: View
    scales: View
    shared: View
    arms: View
    x: View
    means: View
    variances: View
    scores: View
    memos: View
    scratch: View


def work_size(n_arms: int, n_dims: int, memo_size: int, scratch_size: int) -> int:
    return n_dims + n_arms * (3 + memo_size) + scratch_size


@inline
def open_agent(settings: View, state: View, work: View) -> Agent:
    n_arms, memo_size = int(settings[N_ARMS]), int(settings[MEMO_SIZE])
    shared = int(settings[SCALES_SIZE])
    arms = shared + int(settings[SHARED_SIZE])
    means = int(settings[N_DIMS])
    variances, scores, memos = means + n_arms, means + 2 * n_arms, means + 3 * n_arms
    scratch = memos + n_arms * memo_size
    return Agent(
        n_arms,
        int(settings[N_FEATURES]),
        int(settings[ARM_SIZE]),
        memo_size,
        settings,
        state[:shared],
        state[shared:arms],
        state[arms:],
        work[:means],
        work[means:variances],
        work[variances:scores],
        work[scores:memos],
        work[memos:scratch],
        work[scratch:],
    )
