"""The runs behind docs/two-arm.md. All are on one core, and episode i is the same in each."""

import itertools

import numpy as np
import pandas as pd
from scipy import special

import fastbandit as fb
from bench.bandits.blog_policy import SLIPS, BlogThompson

ROUNDS, BUFFER = 2000, 400
LAMBDAS, BUFFERS = (0.2, 1.0, 5.0), (100, BUFFER, 1000, None)
THOMPSON, GREEDY = "Thompson", "ε-greedy"
EXPLORATION = {THOMPSON: (0.05, 0.25, 1.0, 5.0), GREEDY: (0.0, 0.01, 0.03, 0.1)}
LONGER_ROUNDS = (2200, 2700)
EARLY_ROUND = 500
BLOG_VARIANTS = {
    "no slip": (),
    **{f"{slip} alone": (slip,) for slip in SLIPS},
    "all but labels": tuple(slip for slip in SLIPS if slip != "labels"),
    "all but exponent": tuple(slip for slip in SLIPS if slip != "exponent"),
    "all": tuple(SLIPS),
}
WORLD = fb.ContextualMAB()
_MOST_REPLAYS = 60


def policy(kind, buffer, lambda_, exploration):
    shared = {"approximation": "laplace", "fit_intercept": False, "buffer_size": buffer}
    if kind == THOMPSON:
        return fb.ThompsonSamplingLR(lambda_=lambda_, alpha=exploration, **shared)
    return fb.EGreedyLR(lambda_=lambda_, epsilon=exploration, **shared)


def play(cells, episodes, rounds=ROUNDS, seed=0):
    """A study of cells, each (kind, buffer, λ, α or ε), and named by `str(cell)`."""
    policies = {str(cell): policy(*cell) for cell in cells}
    return fb.simulate(policies, WORLD, rounds, episodes, seed=seed, n_jobs=1)


def cells_of(kind, buffer):
    return list(itertools.product([kind], [buffer], LAMBDAS, EXPLORATION[kind]))


def ends_wrong(study):
    """For each episode and policy, whether the worse arm got most of the last tenth of rounds."""
    return study.late_best_rate < 0.5


def grid(episodes):
    cells = [c for kind in EXPLORATION for buffer in BUFFERS for c in cells_of(kind, buffer)]
    return play(cells, episodes)


def finals(study):
    """Each buffer's best cell of each kind, and their study on new episodes, free of that luck."""
    regret = study.final_regret.mean()
    best = {
        (kind, buffer): min(cells_of(kind, buffer), key=lambda cell: regret[str(cell)])
        for kind in EXPLORATION
        for buffer in BUFFERS
    }
    return best, play(best.values(), study.episodes, seed=1)


def chance_of_reversed_fits(n_rows):
    """How often noise alone puts the slopes in the wrong order, if each arm has half the rows."""
    x, slopes = np.linspace(-0.5, 0.5, 1001), WORLD.weights[:, 0]
    chances = special.expit(np.outer(slopes, x))
    information = n_rows / 2 * (x**2 * chances * (1 - chances)).mean(axis=1)
    return special.ndtr(-(slopes[0] - slopes[1]) / np.sqrt((1 / information).sum()))


def inside_wrong_episodes(study, cell):
    """For some that end wrong: the late rounds with reversed fits, and the rarer arm's rows."""
    wrong, rows = np.flatnonzero(ends_wrong(study)[str(cell)])[:_MOST_REPLAYS], []
    for index in wrong:
        episode = study.episode(str(cell), index)
        slopes = episode.posteriors.mean[episode.posteriors.rounds > 0.9 * ROUNDS, :, 0]
        plays = np.bincount(episode.arms[-BUFFER:], minlength=2)
        rows.append((np.mean(slopes[:, 0] < slopes[:, 1]), plays.min()))
    return pd.DataFrame(rows, columns=["reversed", "rows"])


def wrong_later(study, cell):
    """Play the same episodes for longer: the share of the wrong ones that end wrong again."""
    wrong = ends_wrong(study)[str(cell)]
    longer = (play([cell], study.episodes, rounds) for rounds in LONGER_ROUNDS)
    return [ends_wrong(one)[str(cell)][wrong].mean() for one in longer]


def with_intercepts(episodes):
    """A world in which an arm that starts badly can be left unplayed."""
    cells = {THOMPSON: (THOMPSON, None, 1.0, 1.0), GREEDY: (GREEDY, None, 1.0, 0.0)}
    policies = {name: policy(*cell).replace(fit_intercept=True) for name, cell in cells.items()}
    return fb.simulate(policies, WORLD.replace(intercepts=(1.0, 0.5)), ROUNDS, episodes, n_jobs=1)


class _Watched(BlogThompson):
    """Adds its fitted slopes, early and at the end, to a list."""

    def __init__(self, seed, slips, notes):
        super().__init__(seed, slips)
        self.slopes = []
        notes.append(self.slopes)

    def choose(self, x):
        if self.round in (EARLY_ROUND, ROUNDS - 1):
            self.slopes.append(tuple(self.m))
        return super().choose(x)


def blog(episodes):
    """The study of the variants, and the slopes of each as episodes × (early, end) × arms."""
    notes = {name: [] for name in BLOG_VARIANTS}
    policies = {
        name: lambda seed, name=name: _Watched(seed, BLOG_VARIANTS[name], notes[name])
        for name in BLOG_VARIANTS
    }
    policies[GREEDY] = policy(GREEDY, BUFFER, 1.0, 0.1)
    study = fb.simulate(policies, WORLD, ROUNDS, episodes, n_jobs=1)
    return study, {name: np.array(slopes) for name, slopes in notes.items()}
