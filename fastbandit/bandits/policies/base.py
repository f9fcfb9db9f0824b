"""The calls that every policy serves live."""

import copy
import math
import os
import threading
from collections.abc import Hashable
from typing import Any, ClassVar

import numpy as np

from fastbandit.archive import FilePath, write_archive
from fastbandit.bandits.limits import MAX_FEATURES
from fastbandit.bandits.live import snapshots
from fastbandit.bandits.live.arms import REMOVED, Arms, ArmSet
from fastbandit.bandits.live.contexts import Contexts, ignored_contexts, read_contexts, read_rewards
from fastbandit.bandits.live.dense import PLAIN_NUMBERS, Live
from fastbandit.bandits.live.sparse import SparseLive
from fastbandit.bandits.policies.parameters import PolicyParameters
from fastbandit.checks import whole_number
from fastbandit.kernels.bandits.live.dense import REFUSED

__all__ = ["Arms", "Policy"]

_ARRAY, _FLOAT = np.ndarray, np.dtype(np.float64)


class Policy(PolicyParameters):
    """A model and a rule. Threads may share one, and a call that is refused changes nothing.

    A context `x` is one row or a batch of rows: lists, arrays, dicts, pandas or SciPy sparse.
    """

    reward_range: ClassVar[tuple[float, float]] = (-math.inf, math.inf)
    _live: Live | None = None  # made by the first call, which shows how many features there are

    def __init__(self, arms: Arms, seed: int | None) -> None:
        self._lock, self._skipped = threading.RLock(), 0
        self._entropy = int.from_bytes(os.urandom(16))  # the seed, if none is given
        self._arms: Any = None if arms is None else ArmSet(arms)
        self.seed = None if seed is None else whole_number("seed", seed, 0)

    def mean_rewards(self, means: np.ndarray, variances: np.ndarray) -> np.ndarray:
        """The rewards that the model's predictions stand for."""
        return means

    # Choosing and learning. A plain row goes straight to its kernel, since one more Python call,
    # or a `with`, would add a fifth to the time. `acquire` is inside `try` so that Ctrl-C cannot
    # leave the lock held.

    def choose(self, x: Any = None, available: Any = None) -> Any:
        """The arm to play, or for a batch an array of arms. `available` lists those allowed."""
        lock = self._lock
        try:
            lock.acquire()
            live = self._live
            if live is not None and available is None:
                ready = type(x) is _ARRAY and x.dtype is _FLOAT and x.ndim == 1
                row = x if ready else live.as_row(x)
                if (
                    row is not None
                    and (place := live.choose_row(live.memory, row, live.n_arms)) >= 0
                ):
                    return self._arms.labels[place]
            return self._decide(x, available, False)[0]
        finally:
            lock.release()

    def decide(self, x: Any = None, available: Any = None) -> tuple[Any, Any]:
        """What `choose` gives, and the chance that it had of giving that, in one step."""
        lock = self._lock
        try:
            lock.acquire()
            live = self._live
            if live is not None and available is None:
                ready = type(x) is _ARRAY and x.dtype is _FLOAT and x.ndim == 1
                row = x if ready else live.as_row(x)
                if (
                    row is not None
                    and (place := live.choose_row(live.memory, row, live.n_arms)) >= 0
                ):
                    return self._arms.labels[place], live.row_propensity(place, None)
            return self._decide(x, available, True)
        finally:
            lock.release()

    def update(self, arm: Any, reward: Any, x: Any = None) -> None:
        """Learn one reward, or a batch of them. Feedback for a removed arm is skipped."""
        lock = self._lock
        try:
            lock.acquire()
            live = self._live
            if live is not None and type(reward) in PLAIN_NUMBERS:
                ready = type(x) is _ARRAY and x.dtype is _FLOAT and x.ndim == 1
                row = x if ready else live.as_row(x)
                try:
                    place = self._arms.places[arm]
                    if row is not None and live.learn_row(live.memory, row, place, reward):
                        return
                except (KeyError, TypeError, OverflowError):  # the full checks name the cause
                    pass
            self._update(arm, reward, x)
        finally:
            lock.release()

    def expected(self, x: Any = None) -> np.ndarray:
        """Each arm's mean reward, in the order of `arms`. A batch gives rows × arms."""
        with self._lock:
            live, contexts = self._open(x)
            rewards = self.mean_rewards(*live.predict(contexts.rows))
            self._keep(live, contexts)
        return rewards[0] if contexts.single else rewards

    def probabilities(self, x: Any = None, available: Any = None) -> np.ndarray:
        """Each arm's chance of being chosen, in the order of `arms`. A batch gives rows × arms."""
        with self._lock:
            live, contexts = self._open(x)
            chances = live.probabilities(contexts.rows, self._arms.offer(available))
            self._keep(live, contexts)
        return chances[0] if contexts.single else chances

    # Arms

    @property
    def arms(self) -> list[Hashable] | None:
        return None if self._arms is None else self._arms.labels

    @arms.setter
    def arms(self, arms: Arms) -> None:
        if self._live is not None:
            raise AttributeError("a live policy's arms change only by add_arm and remove_arm")
        self._arms = None if arms is None else ArmSet(arms)

    def add_arm(self, arm: Hashable) -> None:
        """Add an arm, last and with nothing learnt, even if it was here before."""
        with self._lock:
            arms = ArmSet([arm]) if self._arms is None else self._arms.plus(arm)
            self._set_arms(arms, None)

    def remove_arm(self, arm: Hashable) -> None:
        """Remove an arm, and forget what was learnt of it."""
        with self._lock:
            arms = self._arm_set()
            place = arms.place(arm)
            if place == REMOVED:
                raise ValueError(f"the arm {arm!r} has already been removed")
            if arms.count == 1:
                raise ValueError(f"{arm!r} is the only arm; add another before removing it")
            self._set_arms(arms.minus(place), place)

    # What it has seen

    @property
    def n_updates(self) -> int:
        """How many rewards have been learnt."""
        return 0 if self._live is None else self._live.clock

    @property
    def n_skipped(self) -> int:
        """How many rewards came for arms that had been removed."""
        return self._skipped

    @property
    def n_features(self) -> int | None:
        """The length of a context, once one has been given."""
        return None if self._live is None else self._live.blueprint.n_features

    @property
    def feature_names(self) -> list[Hashable] | None:
        """The names of the first context that had any."""
        return list(self._live.names) if self._live and self._live.names else None

    # Copies

    def save(self, path: FilePath) -> None:
        """Write a file from which `fb.load` goes on exactly. It is written whole or not at all."""
        write_archive(path, "policy", self._content())

    def __getstate__(self) -> dict[str, Any]:
        with self._lock:
            state = vars(self) | {"_live": self._live and snapshots.take(self._live)}
            state["_arms"] = copy.copy(self._arms)
        del state["_lock"]
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _lock=threading.RLock(), _live=None)
        self._restore(state["_live"])

    def __setattr__(self, name: str, value: Any) -> None:
        if self._live is None or name.startswith("_") or name == "arms":
            super().__setattr__(name, value)
        else:
            with self._lock:
                self._change(self._live, name, value)

    # The calls in full

    def _decide(self, x: Any, available: Any, weigh: bool) -> tuple[Any, Any]:
        arms, live = self._arm_set(), self._live
        offer = arms.offer(available)
        place = REFUSED
        if live is not None and (row := live.as_row(x)) is not None:
            place = live.choose_row(live.memory, row, live.set_offer(offer))
        if live is None or place == REFUSED:
            live, contexts = self._open(x)
            if live.sparse or contexts.sparse or not contexts.single:
                places, propensities = live.choose(contexts.rows, offer, weigh)
                self._keep(live, contexts)
                if contexts.single:
                    return arms.labels[places[0]], propensities.item() if weigh else None
                return arms.array[places], propensities
            place = live.choose_row(live.memory, contexts.rows[0], live.set_offer(offer))
            self._keep(live, contexts)
        arm = arms.labels[place if offer is None else offer[place]]
        return arm, live.row_propensity(place, offer) if weigh else None

    def _update(self, arm: Any, reward: Any, x: Any) -> None:
        arms = self._arm_set()
        places, rewards = arms.places_of(arm), read_rewards(reward, self.reward_range)
        if arms.knows(arm):
            places = places.repeat(len(rewards))
        if len(places) != len(rewards):
            raise ValueError(f"got {len(places):,} arms and {len(rewards):,} rewards")
        if not len(rewards) and not np.prod(np.shape(x)):
            return
        live, contexts = self._open(x)
        rows = contexts.rows if live.blueprint.n_dims else np.empty((len(rewards), 0))
        if rows.shape[0] != len(rewards):
            raise ValueError(
                f"x must have a row for each reward, but there are {rows.shape[0]:,} rows "
                f"and {len(rewards):,} rewards"
            )
        n_skipped = int(np.count_nonzero(places == REMOVED))
        if n_skipped:
            kept = np.flatnonzero(places != REMOVED)
            places, rewards, rows = places[kept], rewards[kept], rows[kept]
        if len(places):
            live.learn(places, rewards, rows)
        self._keep(live, contexts)
        self._skipped += n_skipped

    def _arm_set(self) -> ArmSet:
        if self._arms is None:
            name = type(self).__name__
            raise ValueError(f"this policy has no arms: give them, as in {name}(3), or use add_arm")
        return self._arms

    def _open(self, x: Any) -> tuple[Live, Contexts]:
        """Check `x`, and give the arrays to run it on. They are new until `_keep` is called."""
        live, n_arms = self._live, self._arm_set().count
        if not (self.blueprint(n_arms, 1) if live is None else live.blueprint).n_dims:
            contexts = ignored_contexts(x)
        else:
            contexts = read_contexts(x, None if live is None else live.names)
        n_features = contexts.rows.shape[1]
        if live is None:
            covariance = "diagonal" if contexts.sparse else "auto"
            live = self._new_live(n_arms, n_features, covariance, contexts.sparse)
            live.seed(self._entropy if self.seed is None else int(self.seed))
        elif n_features != live.blueprint.n_features:
            raise ValueError(
                f"x has {n_features:,} features, but this policy has {live.blueprint.n_features:,}"
                + ("; a batch must be 2-D, rows × features" if contexts.single else "")
            )
        return live, contexts

    def _keep(self, live: Live, contexts: Contexts) -> None:
        live.names = contexts.names
        vars(self)["_live"] = live

    def _new_live(self, n_arms: int, n_features: int, covariance: str, sparse: bool) -> Live:
        size = n_arms, whole_number("the number of features", n_features, 0, MAX_FEATURES)
        blueprint = self._remade(*size, covariance)._planned(*size, covariance)
        kind = SparseLive if sparse and SparseLive.can_run(blueprint) else Live
        return kind(blueprint, self.reward_range)

    def _set_arms(self, arms: ArmSet, without: int | None) -> None:
        old = live = self._live
        if old is not None:
            live = self._new_live(arms.count, old.blueprint.n_features, old.covariance, old.sparse)
            live.take_over(old, without)
        vars(self).update(_arms=arms, _live=live)

    def _change(self, live: Live, name: str, value: Any) -> None:
        """Assign to a live policy: a rule's settings and the seed take effect, a model's cannot."""
        is_setting, old = name in self.get_params(), live.blueprint
        twin = self.replace(**{name: value}) if is_setting else self._with(**{name: value})
        new = twin._planned(old.n_arms, old.n_features, live.covariance)
        if not (new.has_structure_of(old) if is_setting else new.runs_as(old)):
            raise AttributeError(
                f"{name} cannot change once a policy is live; make a new one, as by replace()"
            )
        live.blueprint, live.settings[:] = new, new.settings()
        if name == "seed":
            live.seed(twin._entropy if twin.seed is None else twin.seed)
        before = vars(self.replace()) if is_setting else vars(self)
        for key, setting in vars(twin).items():
            # The constructor may work out other attributes from this one.
            derived = isinstance(setting, float | int | str | tuple) and setting != before.get(key)
            if is_setting and derived and key != "_entropy":
                vars(self)[key] = setting
        vars(self)[name] = getattr(twin, name, value)

    def _content(self) -> dict[str, Any]:
        with self._lock:
            return {
                "class": type(self).__name__,
                "built_in": self.describe() is not None,
                "params": self.get_params(),
                "arms": self._arms and [list(self._arms.labels), self._arms.removed],
                "skipped": self._skipped,
                "entropy": self._entropy,
                "live": self._live and snapshots.take(self._live),
            }

    def _restore(self, snapshot: dict[str, Any] | None) -> None:
        if snapshot is not None:
            n_features = whole_number("the number of features", snapshot["n_features"], 0)
            plan = self._arm_set().count, n_features, snapshot["covariance"]
            blueprint = self._planned(*plan)
            snapshot = snapshots.migrated(snapshot, blueprint)
            snapshots.check(snapshot, blueprint)
            live = self._new_live(*plan, snapshot["sparse"])
            snapshots.restore(snapshot, live)
            self._live = live
