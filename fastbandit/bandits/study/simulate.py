"""`simulate`: checks a study, and spreads its tasks over threads or a cluster."""

import math
import threading
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from multiprocessing.pool import ThreadPool
from typing import Any

import joblib

from fastbandit.bandits.devices.cpu import open_gpu
from fastbandit.bandits.devices.episodes import EpisodeRange
from fastbandit.bandits.policies.base import Policy
from fastbandit.bandits.study import plan
from fastbandit.bandits.study.external import ExternalPolicy
from fastbandit.bandits.study.outcome import Outcome
from fastbandit.bandits.study.results import Study
from fastbandit.bandits.study.run import Result, run_task
from fastbandit.bandits.study.spec import StudySpec
from fastbandit.bandits.worlds.base import Environment
from fastbandit.checks import whole_number
from fastbandit.memory import require_memory
from fastbandit.progress import progress_bar

Entrant = Policy | Callable[[int], Any]


def simulate(
    policies: Entrant | Iterable[Entrant] | Mapping[Any, Entrant],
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
        A function `factory(seed)` stands for the Python object it makes; see `ExternalPolicy`.
    env : the world, such as a `ContextualMAB` or a `DatasetBandit`.
    rounds : the length of an episode.
    episodes : how many. Episode i is the same whatever this, `n_jobs` or the other policies are.
    seed : decides every random draw.
    batch_size : feedback is delivered every this many rounds.
    n_jobs : threads, or the workers of an active `joblib.parallel_config`; −1 takes all.
    device : "cpu", or "cuda" for an NVIDIA GPU, which needs the extra `cuda` and ignores `n_jobs`.
    progress : show a bar; None does so on long runs in a terminal or notebook.
    """
    spec = StudySpec.checked(_named(policies), env, rounds, episodes, seed, batch_size, device)
    if n_jobs is not None and whole_number("n_jobs", n_jobs, -(2**16), 2**16) == 0:
        raise ValueError("n_jobs must not be 0")
    if device == "cuda":
        _require_compiled(spec)
    return Study(spec, _run(spec, n_jobs, progress))


def _named(policies: Any) -> dict[str, Policy | ExternalPolicy]:
    if isinstance(policies, Mapping):
        names, members = [str(name) for name in policies], list(map(_entrant, policies.values()))
    else:
        many = isinstance(policies, Iterable) and not isinstance(policies, str)
        members = list(map(_entrant, policies if many else [policies]))
        kinds = [getattr(one, "name", type(one).__name__) for one in members]
        repeated = _repeated(kinds)
        names = [
            repr(one) if kind in repeated else kind
            for one, kind in zip(members, kinds, strict=True)
        ]
    if not members:
        raise ValueError("there is no policy to simulate")
    if repeated := _repeated(names):
        raise ValueError(f"two policies are called {min(repeated)}; give a dict of distinct names")
    return dict(zip(names, members, strict=True))


def _repeated(names: list[str]) -> set[str]:
    return {name for name, count in Counter(names).items() if count > 1}


def _entrant(policy: Any) -> Policy | ExternalPolicy:
    if isinstance(policy, Policy | ExternalPolicy):
        return policy
    if isinstance(policy, type) and issubclass(policy, Policy):
        raise TypeError(f"expected a policy, got its class; write {policy.__name__}()")
    if not callable(policy):
        raise TypeError(f"expected a fastbandit policy or a function factory(seed), got {policy!r}")
    return ExternalPolicy(policy)


def _require_compiled(spec: StudySpec) -> None:
    for name, policy in spec.policies.items():
        if isinstance(policy, ExternalPolicy):
            raise ValueError(f'{name} is a Python object, which only device="cpu" can run')
    if not spec.env.compiled:
        raise ValueError(f'{spec.env!r} runs NumPy code, which only device="cpu" can do')


def _run(spec: StudySpec, n_jobs: int | None, progress: bool | None) -> dict[str, Outcome]:
    # Per policy: its outcome, and room to summarise it.
    n_numbers = sum(map(math.prod, Outcome.shapes(spec.episodes, spec.marks)))
    result_bytes = len(spec.policies) * (8 * n_numbers + 16 * spec.episodes)
    remedy = "use fewer episodes, policies, arms or features"
    require_memory(result_bytes, "this study", remedy)
    groups = plan.groups(spec)
    task_bytes = max(group.n_bytes for group in groups)
    if spec.device == "cuda":
        open_gpu().require_memory(task_bytes)
        parallel = joblib.Parallel(1, backend="sequential", return_as="generator")
    else:
        spare = require_memory(result_bytes + task_bytes, "this study", remedy)
        n_tasks = sum(-(-spec.episodes // group.episodes) for group in groups)
        n_jobs = min(joblib.effective_n_jobs(n_jobs), n_tasks, 1 + spare // (2 * task_bytes))
        parallel = joblib.Parallel(n_jobs, prefer="threads", return_as="generator")

    outcomes = {name: Outcome.blank(spec.episodes, spec.marks) for name in spec.policies}
    total = len(spec.policies) * spec.episodes * spec.rounds
    with progress_bar(total, progress, "simulating", " rounds") as bar:
        watch = _Watch(bar.update)
        calls = (
            joblib.delayed(watch.run)(spec, group, episodes)
            for group in groups
            for episodes in group.episode_ranges(spec)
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

    def run(self, spec: StudySpec, group: plan.Group, episodes: EpisodeRange) -> tuple[Result, int]:
        """Run a task; also give the rounds that went unreported."""
        task = spec, group, episodes, self.advance
        if group.long_calls and threading.current_thread() is threading.main_thread():
            with ThreadPool(1) as pool:  # only the main thread hears Ctrl-C, and not in a kernel
                result = pool.apply(run_task, task)
        else:
            result = run_task(*task)
        return result, 0 if self.report else len(group.names) * episodes.count * spec.rounds
