"""`simulate`: checks a study, and spreads its tasks over threads or a cluster."""

import threading
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import joblib

from fastbandit.bandits import tasks
from fastbandit.bandits.cohort import Cohort
from fastbandit.bandits.design import Design
from fastbandit.bandits.environment import Environment
from fastbandit.bandits.limits import MAX_EPISODES, MAX_ROUNDS
from fastbandit.bandits.outcome import Outcome
from fastbandit.bandits.policy import Policy
from fastbandit.bandits.runner import Result, run_task
from fastbandit.bandits.study import Study
from fastbandit.checks import one_of, whole_number
from fastbandit.memory import require_memory
from fastbandit.progress import progress_bar


def simulate(
    policies: Policy | Iterable[Policy] | Mapping[str, Policy],
    env: Environment,
    rounds: int,
    episodes: int = 1000,
    *,
    seed: int = 0,
    batch_size: int = 1,
    n_jobs: int | None = -1,
    device: str = "cpu",
    progress: bool | None = None,
) -> Study:
    """Play each policy for many episodes, on the same contexts and reward draws.

    Parameters
    ----------
    policies : one policy, a list, or a dict of names. Only their settings are read.
    env : the world, such as a `ContextualMAB` or a `DatasetBandit`.
    rounds : the length of an episode.
    episodes : how many. Episode i is the same whatever this, `n_jobs` or the other policies are.
    seed : decides every random draw.
    batch_size : feedback is delivered every this many rounds.
    n_jobs : threads, or the workers of an active `joblib.parallel_config`; −1 takes all.
    device : "cpu".
    progress : show a bar; None does so on long runs in a terminal or notebook.
    """
    if not isinstance(env, Environment):
        raise TypeError(f"env must be an environment, such as fb.ContextualMAB(), got {env!r}")
    rounds = whole_number("rounds", rounds, 1, MAX_ROUNDS)
    if rounds > env.max_rounds:
        raise ValueError(f"rounds is {rounds:,}, but {env!r} lasts only {env.max_rounds:,}")
    one_of("device", device, ("cpu",))
    design = Design(
        {name: _fitting(policy, env) for name, policy in _named(policies).items()},
        env,
        rounds,
        whole_number("episodes", episodes, 1, MAX_EPISODES),
        whole_number("seed", seed, 0),
        min(whole_number("batch_size", batch_size), rounds),
    )
    if n_jobs is not None and whole_number("n_jobs", n_jobs, -(2**16), 2**16) == 0:
        raise ValueError("n_jobs must not be 0")
    return Study(design, _run(design, n_jobs, progress))


def _named(policies: Any) -> dict[str, Policy]:
    if isinstance(policies, Mapping):
        names, members = [str(name) for name in policies], list(policies.values())
    else:
        many = isinstance(policies, Iterable) and not isinstance(policies, str)
        members = list(policies) if many else [policies]
        kinds = Counter(map(type, members))
        names = [repr(one) if kinds[type(one)] > 1 else type(one).__name__ for one in members]
    if not members:
        raise ValueError("there is no policy to simulate")
    named: dict[str, Policy] = {}
    for name, policy in zip(names, members, strict=True):
        if not isinstance(policy, Policy):
            raise TypeError(f"expected a policy, such as fb.ThompsonSamplingLR(), got {policy!r}")
        if name in named:
            raise ValueError(f"two policies are called {name}; give a dict of distinct names")
        named[name] = policy
    return named


def _fitting(policy: Policy, env: Environment) -> Policy:
    """A copy of the policy's settings, if it can play in `env`."""
    if policy.arms is not None and len(policy.arms) != env.n_arms:
        raise ValueError(f"the policy has {len(policy.arms)} arms and {env!r} has {env.n_arms}")
    (low, high), (lowest, highest) = env.reward_range, policy.reward_range
    if low < lowest or high > highest:
        raise ValueError(
            f"{type(policy).__name__} needs rewards from {lowest:g} to {highest:g}, "
            f"but those of {env!r} run from {low:g} to {high:g}"
        )
    return policy.replace()


def _run(design: Design, n_jobs: int | None, progress: bool | None) -> dict[str, Outcome]:
    groups = tasks.groups(design)
    task_bytes = max(group.n_bytes for group in groups)
    # Per episode and policy: three totals, and room to summarise them.
    result_bytes = len(design.policies) * (40 * design.episodes + 2**20)
    spare = require_memory(
        result_bytes + task_bytes, "this study", "use fewer episodes, policies, arms or features"
    )
    n_tasks = sum(-(-design.episodes // group.episodes) for group in groups)
    with joblib.parallel_config(prefer="threads"):
        n_jobs = min(joblib.effective_n_jobs(n_jobs), n_tasks, 1 + spare // (2 * task_bytes))
        parallel = joblib.Parallel(n_jobs, return_as="generator")

    outcomes = {name: Outcome.blank(design.episodes, design.marks) for name in design.policies}
    total = len(design.policies) * design.episodes * design.rounds
    with progress_bar(total, progress, "simulating", " rounds") as bar:
        watch = _Watch(bar.update)
        calls = (
            joblib.delayed(watch.run)(design, group, cohort)
            for group in groups
            for cohort in group.cohorts(design)
        )
        try:
            for (first, parts), unreported in parallel(calls):
                watch.advance(unreported)
                for name, part in parts.items():
                    outcomes[name].include(first, part)
        finally:
            watch.stopped = True
    return outcomes


class _Watch:
    """Tasks report progress here, and so learn when their study has been interrupted."""

    def __init__(self, report: Callable[[int], Any] | None = None) -> None:
        self.report, self.lock, self.stopped = report, threading.Lock(), False

    def __reduce__(self) -> tuple:
        return _Watch, ()  # a task in another process has no one to report to

    def advance(self, n_rounds: int) -> None:
        if self.stopped:
            raise InterruptedError("the study was stopped")
        if self.report:
            with self.lock:
                self.report(n_rounds)

    def run(self, design: Design, group: tasks.Group, cohort: Cohort) -> tuple[Result, int]:
        """Run a task; also give the rounds that went unreported."""
        result = run_task(design, group, cohort, self.advance)
        return result, 0 if self.report else len(group.names) * cohort.count * design.rounds
