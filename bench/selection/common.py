"""The classifier and the measurements that the selection benchmarks share."""

import time

import numpy as np
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import fastbandit as fb


class Recording(fb.BeeSwarmSelector):
    """A selector that can also list the subsets that it scored."""

    def _search(self, *arguments):
        outcome = super()._search(*arguments)
        self.fitness_ = outcome.searches[0].fitness
        return outcome

    def scored(self, n):
        """Return `n` masks, spread evenly over the search."""
        entries = (
            np.linspace(0, self.fitness_.n_evaluations - 1, 2 * n + 1)[1::2]
            .round()
            .astype(np.int64)
        )
        masks = np.zeros((n, self.n_features_in_), dtype=bool)
        space = self.fitness_.space
        masks[:, space.columns] = self.fitness_.cache.masks(entries, space.bits)
        return masks


def classifier():
    return make_pipeline(StandardScaler(), KNeighborsClassifier())


def timed(run):
    """Return what `run()` does, and the CPU seconds it took."""
    started = time.process_time()
    return run(), time.process_time() - started


def compile_kernels():
    X = np.random.default_rng(0).normal(size=(200, 130))
    models = None, Ridge(), LogisticRegression(), GaussianNB(), LinearDiscriminantAnalysis()
    for model in models:
        scoring = "auto" if isinstance(model, Ridge) else "roc_auc"
        for own in {scoring, "auto"}:
            fb.BeeSwarmSelector(model, scoring=own, max_evaluations=50).fit(X, X[:, 0] > 0)


def best_after(selector, counts):
    """Return the best score after each of `counts` subsets."""
    history = selector.history_
    steps = np.searchsorted(history["n_evaluations"], counts, side="right") - 1
    return history["best_score"].to_numpy()[steps]
