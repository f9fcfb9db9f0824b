"""Estimates of policies' mean rewards from the log of another."""

import contextlib
import warnings
from collections.abc import Hashable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, overload

import numpy as np

from fastbandit.bandits.offline import estimators, intervals, reward_model
from fastbandit.bandits.offline.estimators import METHODS, Terms
from fastbandit.bandits.offline.intervals import Estimate
from fastbandit.bandits.offline.log import Log
from fastbandit.bandits.offline.targets import Target, read_target
from fastbandit.bandits.policies.candidates import CandidatePolicy
from fastbandit.checks import one_of, real_number, whole_number

if TYPE_CHECKING:
    import pandas as pd

__all__ = ["Estimate", "evaluate"]

_FEW_ROWS = 10  # if fewer carry half of an estimate, the user is told
_ONLY = object()  # the name of a policy that did not come in a dict


@overload
def evaluate(  # type: ignore[overload-overlap]
    policy: Mapping, contexts: Any, arms: Any, rewards: Any, propensities: Any, **options: Any
) -> "pd.DataFrame": ...
@overload
def evaluate(
    policy: object, contexts: Any, arms: Any, rewards: Any, propensities: Any, **options: Any
) -> Estimate: ...
def evaluate(  # type: ignore[misc]
    policy: Any,
    contexts: Any,
    arms: Any,
    rewards: Any,
    propensities: Any,
    *,
    method: str = "dr",
    available: Any = None,
    predictions: Any = None,
    confidence: float = 0.95,
    seed: int = 0,
) -> "Estimate | pd.DataFrame":
    """Estimate the mean reward that a policy would earn, from the log of another.

    Use it to check a change before it meets real traffic. Give it rows that the policy has not
    learnt from, or the estimate is too high. The policy is left unchanged.

    Parameters
    ----------
    policy : policy, array_like, object or dict
        A policy or a `CandidatePolicy`; the arm chosen for each row; a table of each arm's chance,
        rows × arms; or any object whose ``probabilities(contexts)`` gives such a table. A table's
        columns are a frame's names, the object's ``arms``, or else 0, 1, 2 and so on. For a log
        of rankings, the chosen arms are rows × k, and each row of chances sums to k. A dict of
        any of these compares them.
    contexts : array_like, frame, sparse matrix, list of dicts or None
        A context for each row, or None if no policy reads them. For a `CandidatePolicy`, a table
        of candidates for each row.
    arms : array_like of shape (rows,) or (rows, k)
        The arm that was played in each row, or the k arms that were shown. A candidate is given
        by its index.
    rewards : array_like, shaped like `arms`
        What each of them earned.
    propensities : float or array_like, shaped like `arms`
        The chance that each had of being played, or of being among the k, as `decide` gives it.
    method : {"dr", "ips", "snips", "replay"}, default "dr"
        The doubly robust, inverse propensity and self-normalised estimators value the policy as
        it stands. "replay" values a copy that learns from the rows where it plays the logged arm.
    available : array_like, dict or frame, optional
        The arms that may play: a list of labels, a list of flags or flags by label. Give one for
        the whole log or one for each row, such as booleans of shape (rows, arms).
    predictions : array_like or frame of shape (rows, arms), optional
        For "dr", your own model's mean rewards. By default a regression is fitted to the log, in
        folds so that no row predicts itself.
    confidence : float, default 0.95
        The rate at which intervals cover the truth.
    seed : int, default 0
        For the folds of that regression, and the choices in a replay.

    Returns
    -------
    Estimate or pandas.DataFrame
        For a dict, a frame with a row for each policy and a column for each number in `Estimate`.
        ``vs_logger`` and ``vs_best`` are its paired differences from the logging policy and from
        the highest estimate, with the ends of their intervals in ``vs_logger_low`` and so on.

    Warns
    -----
    UserWarning
        If the log cannot speak for part of the policy, if fewer than ten rows carry half of the
        estimate, or if the weights are too large for the propensities to be right.

    References
    ----------
    Dudík, Langford and Li (2011), Doubly robust policy evaluation and learning.
    Li, Chu, Langford and Wang (2011), Unbiased offline evaluation of contextual-bandit-based news
    article recommendation algorithms.

    Examples
    --------
    The right arm pays 0.6, and the wrong one 0.2.

    >>> import numpy as np
    >>> import fastbandit as fb
    >>> rng = np.random.default_rng(0)
    >>> X, arms = rng.normal(size=(4000, 1)), rng.integers(2, size=4000)
    >>> right = (X[:, 0] > 0).astype(int)
    >>> rewards = rng.random(4000) < np.where(arms == right, 0.6, 0.2)
    >>> estimate = fb.evaluate(right, X, arms, rewards, 0.5)
    >>> estimate.low < 0.6 < estimate.high
    True
    >>> table = fb.evaluate({"right": right, "wrong": 1 - right}, X, arms, rewards, 0.5)
    >>> table["vs_logger"].round(1).to_dict()
    {'right': 0.2, 'wrong': -0.2}
    """
    one_of("method", method, METHODS)
    confidence = real_number("confidence", confidence, 0, 1 - 1e-12, above=True)
    seed = whole_number("seed", seed, 0)
    if predictions is not None and method != "dr":
        raise ValueError(f'predictions serve only method="dr", not {method!r}')
    policies = dict(policy) if isinstance(policy, Mapping) else {_ONLY: policy}
    if not policies:
        raise ValueError("the dict of policies is empty")

    has_candidates = any(isinstance(one, CandidatePolicy) for one in policies.values())
    log, targets = Log(contexts, arms, rewards, propensities, has_candidates), {}
    for name, one in policies.items():
        with _naming(name):
            targets[name] = read_target(one, log, available)
    orders = [target.order for target in targets.values() if target.order]
    if available is not None:
        log.restrict(available, orders)

    predictor = None
    if predictions is not None:
        needed = np.concatenate([target.places for target in targets.values()])
        predictor = reward_model.given_predictions(predictions, log, orders, needed)
    elif method == "dr":
        predictor = reward_model.cross_fitted(log, np.random.default_rng(seed))
    terms = _terms(targets, log, method, predictor, seed)

    estimates = {name: intervals.estimate(method, terms[name], log, confidence) for name in terms}
    for name, estimate in estimates.items():
        if doubt := _doubt(estimate, terms[name]):
            warnings.warn(_prefix(name) + doubt, stacklevel=2)
    return estimates[_ONLY] if _ONLY in estimates else _compared(estimates, terms, log, confidence)


def _terms(
    targets: dict[Hashable, Target],
    log: Log,
    method: str,
    predictor: reward_model.Predictor | None,
    seed: int,
) -> dict[Hashable, Terms]:
    terms = {name: Terms.empty(log) for name in targets}
    for rows in log.chunks() if method != "replay" else ():
        means = None if predictor is None else predictor(rows)
        for name, target in targets.items():
            with _naming(name):
                estimators.add_terms(target, log, rows, means, terms[name])
    for name, target in targets.items():
        with _naming(name):
            weights = terms[name].weights
            if method == "replay":
                weights = estimators.replay_weights(target, log, np.random.default_rng(seed))
            if not weights.any():
                raise ValueError("the log has no row in which this policy plays the logged arm")
            if method in ("snips", "replay"):
                terms[name] = estimators.self_normalised(weights, log)
    return terms


def _doubt(estimate: Estimate, terms: Terms) -> str | None:
    """The main reason, if there is one, not to take the value at its word."""
    if estimate.unsupported:
        return (
            f"the log cannot speak for {estimate.unsupported:.1%} of this policy's choices, which "
            "the logger made seldom or never; the interval allows for any reward there"
        )
    if (excess := intervals.excess_weight(terms.weights)) > 0:
        return (
            f"the importance weights average {1 + excess:.4g}, not 1: the propensities are too "
            "small, or the policy has learnt from these rows"
        )
    if estimate.carrying_rows < _FEW_ROWS:
        return (
            f"half of the estimate rests on {estimate.carrying_rows} of {estimate.n_rows:,} rows, "
            "so another log may give quite a different value"
        )
    return None


def _compared(
    estimates: dict[Hashable, Estimate], terms: dict[Hashable, Terms], log: Log, confidence: float
) -> "pd.DataFrame":
    import pandas as pd

    fields = "value", "low", "high", "standard_error", "effective_sample_size"
    columns = {
        field: [getattr(estimate, field) for estimate in estimates.values()]
        for field in (*fields, "unsupported", "carrying_rows")
    }
    logger = Terms(log.rewards.mean(axis=1), np.ones_like(log.rewards))
    best = terms[max(estimates, key=lambda name: estimates[name].value)]
    # Any of the others may have come out best by luck, so they share the chance of a miss.
    among_others = 1 - (1 - confidence) / max(len(terms) - 1, 1)
    for prefix, other, level in ("vs_logger", logger, confidence), ("vs_best", best, among_others):
        gaps = [intervals.difference(own, other, log, level) for own in terms.values()]
        for place, name in enumerate((prefix, f"{prefix}_low", f"{prefix}_high")):
            columns[name] = [gap[place] for gap in gaps]
    return pd.DataFrame(columns, pd.Index(list(estimates), name="policy", tupleize_cols=False))


def _prefix(name: Hashable) -> str:
    return "" if name is _ONLY else f"policy {name!r}: "


@contextlib.contextmanager
def _naming(name: Hashable) -> Iterator[None]:
    """Have an error say which of several policies it is about."""
    try:
        yield
    except ValueError as error:
        if name is _ONLY:
            raise
        raise ValueError(f"{_prefix(name)}{error}") from error
