"""Spreads a study's tasks over threads or a cluster, and gathers their results."""

import functools
import itertools
import math
import threading
from collections.abc import Callable, Iterator
from multiprocessing.pool import ThreadPool
from typing import Any

import joblib

from fastbandit.bandits.devices.episodes import EpisodeRange
from fastbandit.bandits.devices.lookup import open_gpu
from fastbandit.bandits.study import plan
from fastbandit.bandits.study.outcome import Outcome
from fastbandit.bandits.study.run import run_task
from fastbandit.bandits.study.spec import StudySpec
from fastbandit.memory import require_memory
from fastbandit.progress import progress_bar
from fastbandit.workers import n_workers, shared, streams_results

_WAVE = 16  # tasks for each worker at a time, if a backend gives results only when all are done

# A task's first episode, its outcomes, and the rounds that it could not report as it played them.
Result = tuple[int, dict[str, Outcome], int]


def run_study(
    spec: StudySpec, policies: plan.Policies, n_jobs: int | None, progress: bool | None
) -> dict[str, Outcome]:
    # Per policy: its outcome, and room to summarise it.
    n_numbers = sum(map(math.prod, Outcome.shapes(spec)))
    result_bytes = len(policies) * (8 * n_numbers + 16 * spec.episodes)
    remedy = "use fewer episodes, policies, arms or features"
    groups = plan.groups(spec, policies)
    task_bytes = max(group.n_bytes for group in groups)
    if spec.device == "cuda":
        require_memory(result_bytes, "this study", remedy)
        open_gpu().require_memory(task_bytes)
        n_jobs = 1
    else:
        spare = require_memory(result_bytes + task_bytes, "this study", remedy)
        n_tasks = sum(-(-spec.episodes // group.episodes) for group in groups)
        n_jobs = min(n_workers(n_jobs), n_tasks, 1 + spare // (2 * task_bytes))

    outcomes = {name: Outcome.blank(spec) for name in policies}
    total = len(policies) * spec.episodes * spec.rounds
    with progress_bar(total, progress, "simulating", " rounds") as bar:
        monitor = _Monitor(bar.update)
        try:
            for first, parts, unreported in _results(spec, groups, monitor, n_jobs):
                monitor.advance(unreported)
                for name, part in parts.items():
                    outcomes[name].include(first, part)
        finally:
            monitor.stopped = True
    return outcomes


def _results(
    spec: StudySpec, groups: list[plan.Group], monitor: "_Monitor", n_jobs: int
) -> Iterator[Result]:
    """Every task's result, in the order of the plan."""
    tasks = (
        (index, episodes)
        for index, group in enumerate(groups)
        for episodes in group.episode_ranges(spec)
    )
    if spec.device == "cuda":
        yield from (monitor.run(spec, groups[index], episodes) for index, episodes in tasks)
        return
    # What a task carries itself outlives the death of every worker, so only data sets are shared.
    sent_spec, sent_groups = shared([spec])[0] if spec.env.data_bytes > 2**20 else spec, groups
    if not streams_results():
        # That is the backend "multiprocessing", whose plain pickle cannot send a user's lambda.
        wrap = functools.partial(joblib.wrap_non_picklable_objects, keep_wrapper=False)
        sent_spec, sent_groups = spec if spec.env.compiled else wrap(spec), list(map(wrap, groups))
    run = joblib.delayed(monitor.run)
    calls = (run(sent_spec, sent_groups[index], episodes) for index, episodes in tasks)
    if streams_results():
        yield from joblib.Parallel(n_jobs, prefer="threads", return_as="generator")(calls)
        return
    with joblib.Parallel(n_jobs) as parallel:
        while wave := list(itertools.islice(calls, _WAVE * n_jobs)):
            yield from parallel(wave)


class _Monitor:
    """Tasks report progress here, and so learn when their study has been interrupted."""

    def __init__(self, report: Callable[[int], Any] | None = None) -> None:
        self.report, self.lock, self.stopped = report, threading.Lock(), False

    def __reduce__(self) -> tuple:
        return _Monitor, ()  # a task in another process has no one to report to

    def advance(self, n_rounds: int) -> None:
        if self.stopped:
            raise InterruptedError("the study was stopped")
        if self.report:
            with self.lock:
                self.report(n_rounds)

    def run(self, spec: StudySpec, group: plan.Group, episodes: EpisodeRange) -> Result:
        task = spec, group, episodes, self.advance
        if group.long_calls and threading.current_thread() is threading.main_thread():
            with ThreadPool(1) as pool:  # only the main thread hears Ctrl-C, and not in a kernel
                result = pool.apply(run_task, task)
        else:
            result = run_task(*task)
        n_rounds = len(group.policies) * episodes.count * spec.rounds
        return episodes.first, result, 0 if self.report else n_rounds
