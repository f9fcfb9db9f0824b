"""`fastbandit select`: choose columns, and say how they do on unseen rows."""

from pathlib import Path
from typing import Any

import click
import pandas as pd

from fastbandit.cli.reader import file_options, read_table
from fastbandit.selection.assessment import Assessment, assess
from fastbandit.selection.data.problem import TASKS
from fastbandit.selection.selector import BeeSwarmSelector
from fastbandit.text import for_terminal, write_csv

_FOLDS = 5


@click.command()
@click.argument("file", type=click.Path(path_type=Path))
@click.option("--target", metavar="COLUMN", help="The column to predict; by default the last.")
@click.option("--drop", metavar="COLUMN", multiple=True, help="A column to ignore.")
@click.option("--keep", metavar="COLUMN", multiple=True, help="A column that must be chosen.")
@click.option("--groups", metavar="COLUMN", help="Rows that share this are never split apart.")
@click.option("--scoring", metavar="NAME", help="A scikit-learn score, such as f1_macro.")
@click.option("--task", type=click.Choice(TASKS), help="By default it follows from the target.")
@click.option("--max-features", type=click.IntRange(1), help="By default, half of the columns.")
@click.option(
    "--tolerance", type=click.FloatRange(0), default=0.0, help="Score to give up for size."
)
@click.option("--max-time", type=float, metavar="SECONDS", help="A limit on each of six searches.")
@click.option("--seed", type=click.IntRange(0, 2**32 - 1), default=0, show_default=True)
@click.option(
    "--out", type=click.Path(file_okay=False, path_type=Path), help="A folder for tables and plots."
)
@file_options
def command(
    file: Path,
    target: str | None,
    scoring: str | None,
    task: str | None,
    max_features: int | None,
    tolerance: float,
    max_time: float | None,
    seed: int,
    out: Path | None,
    **reading: Any,
) -> None:
    """Choose the columns of FILE that best predict its target, with nearest neighbours."""
    table = read_table(file, target, **reading)
    click.echo(table.summary)
    if out is not None:
        out.mkdir(parents=True, exist_ok=True)
    n_groups = len(table.target) if table.groups is None else table.groups.nunique()
    if n_groups < 3:
        raise ValueError("a held-out estimate needs at least 3 rows, in at least 3 groups")
    selector = BeeSwarmSelector(
        cv=min(_FOLDS, n_groups),
        scoring=scoring,
        task=task or "auto",
        keep=table.kept,
        max_features=max_features or "auto",
        tolerance=tolerance,
        max_time=max_time,
        random_state=seed,
    )
    data = table.features, table.target, table.groups
    selector.fit(*data)
    held_out = assess(selector, *data, cv=selector.cv)
    click.echo(_report(selector, held_out, table.target))
    if out is not None:
        _write(selector, held_out, out)
        click.echo(f"\nWrote tables and plots to {for_terminal(out)}")


def _report(selector: BeeSwarmSelector, held_out: Assessment, target: pd.Series) -> str:
    chosen = held_out.feature_frequency[selector.support_]
    names, n_folds = [for_terminal(name) for name in chosen.index], len(held_out.folds)
    width = max(map(len, names))
    classes = f" into {target.nunique():,} classes" if selector.task_ == "classification" else ""
    return "\n".join(
        [
            f"\nChose {len(chosen):,} of {selector.n_features_in_:,} columns for "
            f"{selector.task_}{classes}, after scoring {selector.n_evaluations_:,} subsets:",
            *(
                f"  {name:<{width}}  also chosen in {round(share * n_folds)} of {n_folds} folds"
                for name, share in zip(names, chosen, strict=True)
            ),
            f"\n{selector.scoring_}",
            *(f"  {label:<35}{score:#.4g}" for label, score in _scores(selector, held_out).items()),
        ]
    )


def _scores(selector: BeeSwarmSelector, held_out: Assessment) -> dict[str, float]:
    return {
        "held out, chosen columns": held_out.score,
        "held out, all columns": held_out.all_features_score,
        "search's own score (optimistic)": selector.best_score_,
    }


def _write(selector: BeeSwarmSelector, held_out: Assessment, out: Path) -> None:
    import matplotlib.pyplot as plt

    features = {
        "feature": selector.feature_names_in_,
        "chosen": selector.support_,
        "bee_frequency": selector.feature_frequency_,
        "fold_frequency": held_out.feature_frequency.to_numpy(),
    }
    scores = pd.DataFrame(
        _scores(selector, held_out).items(), columns=["estimate", selector.scoring_]
    )
    front = selector.pareto_front_
    tables = {
        "features": pd.DataFrame(features),
        "scores": scores,
        "folds": held_out.folds.reset_index(),
        "history": selector.history_,
        "pareto_front": front.assign(features=front["features"].map("; ".join)),
    }
    for name, frame in tables.items():
        write_csv(frame, out / f"{name}.csv")
    for name in ("history", "pareto_front", "frequency"):
        figure = getattr(selector, f"plot_{name}")().figure
        figure.savefig(out / f"{name}.png", dpi=150)
        plt.close(figure)
