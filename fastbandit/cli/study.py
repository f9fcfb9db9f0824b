"""`fastbandit study`."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

import fastbandit as fb
from fastbandit.bandits.devices.lookup import DEVICES
from fastbandit.bandits.policies.base import Policy
from fastbandit.bandits.study.results import Study
from fastbandit.bandits.worlds.base import Environment
from fastbandit.cli.encoding import StudyData, encode_for_study
from fastbandit.cli.policy_spec import parse_policies
from fastbandit.cli.reader import file_options, read_table
from fastbandit.text import for_terminal, write_csv

_TWO_ARM_EPISODES, _DATA_EPISODES = 10_000, 200
_MOST_PAIRS_SHOWN = 4  # policies; more are each compared with the best alone


@click.command("study")
@click.option("--data", metavar="FILE", help="Play a table of classes or rewards.")
@click.option("--target", metavar="COLUMN", help="The column of classes.  [default: the last]")
@click.option("--classes", is_flag=True, help="Play a target even if it looks continuous.")
@click.option(
    "--rewards", metavar="COLUMN...", multiple=True, help="A column of rewards for each arm."
)
@click.argument("more_rewards", metavar="", nargs=-1)  # click gives an option only one value
@click.option("--drop", metavar="COLUMN", multiple=True, help="A column to leave out.")
@file_options
@click.option(
    "--policy",
    "specs",
    metavar="SPEC",
    multiple=True,
    help="Such as LinUCB, or ThompsonSamplingLR:alpha=0.5,buffer_size=400; alpha=[0.1,1] tries "
    f"each. Repeat it to compare. The policies: {', '.join(fb.POLICIES)}.",
)
@click.option("--rounds", type=int, default=2000, show_default=True)
@click.option(
    "--episodes", type=int, help=f"[default: {_TWO_ARM_EPISODES}, or {_DATA_EPISODES} with --data]"
)
@click.option("--batch-size", type=int, default=1, help="Deliver feedback every so many rounds.")
@click.option("--seed", type=int, default=0, show_default=True)
@click.option("--device", type=click.Choice(DEVICES), default="cpu", show_default=True)
@click.option(
    "--out",
    metavar="DIR",
    type=click.Path(file_okay=False, path_type=Path),
    help="Write plots and CSV files here.",
)
def command(
    data: str | None,
    classes: bool,
    rewards: tuple[str, ...],
    more_rewards: tuple[str, ...],
    specs: tuple[str, ...],
    rounds: int,
    episodes: int | None,
    batch_size: int,
    seed: int,
    device: str,
    out: Path | None,
    **reading: Any,
) -> None:
    """Compare bandit policies by their regret over many episodes.

    Without --data, the world is the two-arm experiment.
    """
    if more_rewards and not rewards:
        raise click.UsageError(f"{more_rewards[0]!r} follows no option; a file goes after --data")
    if rewards and reading["target"]:
        raise click.UsageError("give either --target or --rewards")
    policies = {name: policy for spec in specs for name, policy in parse_policies(spec).items()}
    env: Environment
    if data is None:
        if classes or rewards or any(value not in (None, ()) for value in reading.values()):
            raise click.UsageError("the options about a file need --data")
        env, policies = fb.ContextualMAB(), policies or _two_arm_policies()
    else:
        columns = rewards + more_rewards
        table = read_table(data, rewards=columns, need_features=not rewards, **reading)
        encoded = encode_for_study(table, surely_classes=classes)
        click.echo(encoded.summary)
        env, policies = fb.DatasetBandit(encoded.X, encoded.y), policies or _data_policies(encoded)
    if episodes is None:
        episodes = _TWO_ARM_EPISODES if data is None else _DATA_EPISODES
    if out:
        out.mkdir(parents=True, exist_ok=True)  # a bad folder should fail before the wait
    study = fb.simulate(
        policies, env, rounds, episodes, seed=seed, batch_size=batch_size, device=device
    )
    try:
        _print(study, "the two-arm experiment" if data is None else for_terminal(Path(data).name))
    finally:  # a closed pipe must not cost the files
        if out:
            _write(study, out)
    if out:
        click.echo(f"\nWrote plots and CSV files to {for_terminal(out)}")


def _two_arm_policies() -> dict[str, Policy]:
    published: dict[str, Any] = {"approximation": "laplace", "fit_intercept": False}
    thompson = fb.ThompsonSamplingLR(alpha=1.0, **published)
    greedy = fb.EGreedyLR(epsilon=0.1, **published)
    return {
        "thompson, streaming": thompson,
        "thompson, buffer 400": thompson.replace(buffer_size=400),
        "e-greedy, streaming": greedy,
        "e-greedy, buffer 400": greedy.replace(buffer_size=400),
    }


def _data_policies(data: StudyData) -> dict[str, Policy]:
    """Thompson sampling and its usual rival, with the model that suits the rewards."""
    clicks = data.y.ndim == 1 or bool(((data.y == 0) | (data.y == 1)).all())
    if not data.X.shape[1]:
        return {"thompson": fb.BetaTS() if clicks else fb.LinTS(), "ucb": fb.UCB1()}
    if clicks:
        return {"thompson": fb.ThompsonSamplingLR(), "e-greedy": fb.EGreedyLR()}
    return {"thompson": fb.LinTS(), "ucb": fb.LinUCB()}


def _print(study: Study, world: str) -> None:
    summary = study.summary()
    best = summary["regret"].idxmin() if len(summary) > _MOST_PAIRS_SHOWN else None
    click.echo(f"Regret after {study.rounds:,} rounds of {world}, over {study.episodes:,} episodes")
    click.echo("low, high: 95% interval of the mean\n")
    shares = dict.fromkeys(("late_best_rate", "won", "tied"), "{:.1%}".format)
    formats = {"reward": "{:.4f}".format, **shares}
    for table in (summary, study.compare(best)):
        if len(table):
            text = table.to_string(formatters=formats, float_format="{:.2f}".format, na_rep="-")
            click.echo(text if table is summary else f"\n{text}")


def _write(study: Study, out: Path) -> None:
    from matplotlib.figure import Figure

    from fastbandit.bandits.plots import final_regret, grid, heat_map, regret

    for name in ("final_regret", "regret", "regret_error"):
        write_csv(getattr(study, name), out / f"{name}.csv", index=True)
    write_csv(study.summary(), out / "summary.csv", index=True)
    write_csv(study.compare(), out / "compare.csv", index=True)
    pictures: list[tuple[str, Callable, tuple[float, float]]] = [
        ("regret", study.plot, regret.figure_size(study)),
        ("final_regret", study.plot_final_regret, final_regret.figure_size(study.names)),
    ]
    if grid.is_sweep(study.policies):
        size = heat_map.figure_size(grid.find_grid(study.policies, None, None))
        pictures.append(("sweep", study.plot_sweep, size))
    for name, draw, size in pictures:
        figure = Figure(figsize=size, layout="constrained")
        draw(figure.subplots())
        figure.savefig(out / f"{name}.png", dpi=150)
