"""`fastbandit study`."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

import click

import fastbandit as fb
from fastbandit.bandits.devices.cpu import DEVICES
from fastbandit.bandits.policies.base import Policy
from fastbandit.bandits.study.results import Study
from fastbandit.bandits.worlds.base import Environment
from fastbandit.cli.encoding import encode_for_study
from fastbandit.cli.policy_spec import parse_policies
from fastbandit.cli.reader import file_options, read_table
from fastbandit.text import for_terminal, write_csv

_TWO_ARM_EPISODES, _DATA_EPISODES = 10_000, 200
_MOST_PAIRS_SHOWN = 4  # policies; more are each compared with the best alone


@click.command("study")
@click.option("--data", metavar="FILE", help="Play a table of classes, an arm for each.")
@click.option("--target", metavar="COLUMN", help="The column of classes.  [default: the last]")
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
    target: str | None,
    drop: tuple[str, ...],
    header: bool | None,
    decimal: str | None,
    specs: tuple[str, ...],
    rounds: int,
    episodes: int | None,
    batch_size: int,
    seed: int,
    device: str,
    out: Path | None,
) -> None:
    """Compare bandit policies by their regret over many episodes.

    Without --data, the world is the two-arm experiment.
    """
    policies = {name: policy for spec in specs for name, policy in parse_policies(spec).items()}
    env: Environment
    if data is None:
        if target or drop or header is not None or decimal:
            raise click.UsageError("the options about a file need --data")
        env, policies = fb.ContextualMAB(), policies or _two_arm_policies()
    else:
        encoded = encode_for_study(
            read_table(data, target, drop=drop, header=header, decimal=decimal)
        )
        click.echo(encoded.summary)
        env, policies = fb.DatasetBandit(encoded.X, encoded.y), policies or _data_policies()
    if episodes is None:
        episodes = _TWO_ARM_EPISODES if data is None else _DATA_EPISODES
    if out:
        out.mkdir(parents=True, exist_ok=True)  # a bad folder should fail before the wait
    study = fb.simulate(
        policies, env, rounds, episodes, seed=seed, batch_size=batch_size, device=device
    )
    _print(study, "the two-arm experiment" if data is None else for_terminal(Path(data).name))
    if out:
        _write(study, out)
        click.echo(f"\nWrote plots and CSV files to {for_terminal(out)}")


def _two_arm_policies() -> dict[str, Policy]:
    published = {"approximation": "laplace", "fit_intercept": False}
    thompson = fb.ThompsonSamplingLR(alpha=1.0, **published)
    greedy = fb.EGreedyLR(epsilon=0.1, **published)
    return {
        "thompson, streaming": thompson,
        "thompson, buffer 400": thompson.replace(buffer_size=400),
        "e-greedy, streaming": greedy,
        "e-greedy, buffer 400": greedy.replace(buffer_size=400),
    }


def _data_policies() -> dict[str, Policy]:
    return {"thompson": fb.ThompsonSamplingLR(), "e-greedy": fb.EGreedyLR()}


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
