"""Settle the two-arm experiment: fill in two_arm_page.md from a run, as docs/two-arm.md."""

import time
from pathlib import Path
from string import Template

from matplotlib.figure import Figure

from bench import data, publish
from bench.bandits import two_arm_runs as runs
from bench.bandits.blog_policy import SLIPS
from bench.bandits.two_arm_runs import BUFFER, BUFFERS, EXPLORATION, GREEDY, LAMBDAS, THOMPSON

EPISODES, BLOG_EPISODES = 2000, 1000
USUAL = (THOMPSON, BUFFER, 1.0, 1.0)
_SYMBOLS = {THOMPSON: "α", GREEDY: "ε"}


def require(holds, claim):
    """The page's words draw conclusions, so refuse to publish them beside other results."""
    if not holds:
        raise SystemExit(f"this run does not show that {claim}; revise two_arm_page.md")


def percent(share):
    return f"{share:.1%}"


def buffer_name(buffer):
    return f"{buffer:,}" if buffer else "none"


def cell_name(cell):
    kind, _, lambda_, exploration = cell
    return f"λ={lambda_:g}, {_SYMBOLS[kind]}={exploration:g}"


def signed(gap):
    return f"{gap.difference:+.1f} ± {gap.high - gap.difference:.1f}".replace("-", "−")


def grid_table(kind, values, show):
    header = ["Buffer", "λ", *(f"{_SYMBOLS[kind]}={value:g}" for value in EXPLORATION[kind])]
    return header, [
        [
            buffer_name(buffer),
            f"{lambda_:g}",
            *(show(values[str((kind, buffer, lambda_, value))]) for value in EXPLORATION[kind]),
        ]
        for buffer in BUFFERS
        for lambda_ in LAMBDAS
    ]


def duel(study, thompson, greedy):
    """A row of the table of winners, and the paired difference in it."""
    gap = study.compare(str(greedy)).loc[str(thompson), str(greedy)]
    regret = study.final_regret[[str(thompson), str(greedy)]].mean()
    winner = THOMPSON if gap.high < 0 else GREEDY if gap.low > 0 else "too close"
    settings = [buffer_name(thompson[1]), cell_name(thompson), cell_name(greedy)]
    return [*settings, *(f"{r:.1f}" for r in regret), signed(gap), percent(gap.won), winner], gap


def winners(grid):
    header = ["Buffer", THOMPSON, GREEDY, "Thompson's regret", "ε-greedy's", "Difference"]
    header += ["Thompson wins", "Winner"]
    usual = {b: duel(grid, (THOMPSON, b, 1.0, 1.0), (GREEDY, b, 1.0, 0.1)) for b in BUFFERS}
    blog_row, blog_gap = duel(grid, (THOMPSON, BUFFER, 5.0, 5.0), (GREEDY, BUFFER, 1.0, 0.1))
    best, finals = runs.finals(grid)
    tuned = [duel(finals, best[THOMPSON, b], best[GREEDY, b]) for b in BUFFERS]
    leads = [gap.difference for _, gap in tuned]
    require(blog_gap.low > 0, "ε-greedy wins at the blog's settings")
    require(usual[None][1].high < 0, "Thompson sampling wins without a buffer")
    require(abs(usual[BUFFER][1].difference) < 1, "the two are close with the blog's buffer")
    require(min(leads) > 0, "tuned ε-greedy is ahead")
    least = all(cell[3] == EXPLORATION[cell[0]][0] for cell in best.values())
    require(least, "the least exploration is best")

    regret, summary = grid.final_regret.mean(), grid.summary()
    other = runs.with_intercepts(grid.episodes)
    other_regret, other_wrong = other.final_regret.mean(), runs.ends_wrong(other).mean()
    require(other_regret[GREEDY] > other_regret[THOMPSON], "greed fails with intercepts")
    figures = {
        "episodes": f"{grid.episodes:,}",
        "cells": len(grid.names),
        "widest": f"{(summary.high - summary.regret).max():.1f}",
        "blog_settings_thompson": blog_row[3],
        "blog_settings_greedy": blog_row[4],
        "blog_settings_lost": percent(1 - blog_gap.won - blog_gap.tied),
        "usual_gap": signed(usual[BUFFER][1]),
        "streaming_thompson": usual[None][0][3],
        "streaming_greedy": usual[None][0][4],
        "usual_thompson": f"{regret[str(USUAL)]:.1f}",
        "least_lead": f"{min(leads):.1f}",
        "most_lead": f"{max(leads):.1f}",
        "other_thompson": f"{other_regret[THOMPSON]:.1f}",
        "other_greedy": f"{other_regret[GREEDY]:.1f}",
        "other_thompson_wrong": f"{other_wrong[THOMPSON]:.2%}",
        "other_greedy_wrong": percent(other_wrong[GREEDY]),
    }
    return figures, {
        "usual": (header, [blog_row, *(row for row, _ in usual.values())]),
        "tuned": (header, [row for row, _ in tuned]),
        "thompson": grid_table(THOMPSON, regret, "{:.1f}".format),
        "greedy": grid_table(GREEDY, regret, "{:.1f}".format),
    }


def wrong_arms(grid):
    wrong, late = runs.ends_wrong(grid).mean(), grid.late_best_rate.mean()

    def extent(kind, buffer):
        shares = wrong[[str(cell) for cell in runs.cells_of(kind, buffer)]]
        return f"{shares.min():.1%} to {shares.max():.1%}"

    rows = []
    for buffer in BUFFERS:
        predicted = runs.chance_of_reversed_fits(buffer or 0.95 * runs.ROUNDS)
        measured = 1 - late[str((GREEDY, buffer, 1.0, 0.0))]
        require(abs(predicted - measured) < 0.02, "noise predicts the reversed fits")
        shares = [extent(kind, buffer) for kind in EXPLORATION]
        rows.append([buffer_name(buffer), *shares, f"{predicted:.2%}", f"{measured:.2%}"])
    header = ["Buffer", "Thompson ends wrong", "ε-greedy ends wrong"]
    header += ["Fits reversed, predicted", "Fits reversed, measured"]
    inside = runs.inside_wrong_episodes(grid, USUAL)
    soon, later = runs.wrong_later(grid, USUAL)
    require(inside["rows"].min() > BUFFER / 4, "no arm is starved")
    require(later < 0.15, "the mistake passes")
    figures = {
        "buffered_wrong": extent(THOMPSON, BUFFER),
        "streaming_wrong": extent(THOMPSON, None),
        "usual_wrong": percent(wrong[str(USUAL)]),
        "usual_wrong_count": round(wrong[str(USUAL)] * grid.episodes),
        "replays": len(inside),
        "replays_reversed": percent(inside["reversed"].mean()),
        "fewest_rows": inside["rows"].min(),
        "soon_round": f"{runs.LONGER_ROUNDS[0]:,}",
        "later_round": f"{runs.LONGER_ROUNDS[1]:,}",
        "wrong_soon": percent(soon),
        "wrong_later": percent(later),
    }
    tables = {"noise": (header, rows), "wrong": grid_table(THOMPSON, wrong, percent)}
    return figures, tables


def slips(grid):
    study, slopes = runs.blog(BLOG_EPISODES)
    summary, gaps, wrong = study.summary(), study.compare(GREEDY), runs.ends_wrong(study).mean()
    rows, stays = [], {}
    for name, fits in slopes.items():
        early, late = (fits[..., 0] < fits[..., 1]).T
        stays[name], gap, own = late[early].mean(), gaps.loc[name, GREEDY], summary.loc[name]
        regret = f"{own.regret:.1f} ± {own.high - own.regret:.1f}", f"{own['median']:.1f}"
        still = f"{late[early].sum()} of {early.sum()}"
        rows.append([name, *regret, signed(gap), percent(gap.won), percent(wrong[name]), still])
    header = ["Slips", "Regret", "Median", "Less ε-greedy's", "Beats ε-greedy", "Ends wrong"]
    header.append(f"Reversed at {runs.EARLY_ROUND}, and still at the end")

    built_in = grid.final_regret[str((THOMPSON, BUFFER, 5.0, 5.0))][: study.episodes]
    error = study.final_regret["no slip"] - built_in
    require(abs(error.mean()) < 4 * error.sem(), "with no slip it is the built-in policy")
    traps = {name for name, share in stays.items() if share > 0.3}
    labelled = {name for name, own in runs.BLOG_VARIANTS.items() if "labels" in own}
    require(traps == labelled, "the labels, and they alone, make a trap")
    require(gaps.loc["all", GREEDY].won > 0.5, "the blog's policy wins most episodes")
    require(gaps.loc["all", GREEDY].low > 0, "the blog's policy loses on average")
    final = slopes["all"][:, 1]
    trapped = final[:, 0] < final[:, 1]

    def pair(fits):
        return " and ".join(f"{slope:+.1f}".replace("-", "−") for slope in fits.mean(axis=0))

    figures = {
        "blog_episodes": f"{study.episodes:,}",
        "twin_regret": f"{summary.regret['no slip']:.1f}",
        "built_in_regret": f"{built_in.mean():.1f}",
        "blog_wrong": percent(wrong["all"]),
        "blog_won": percent(gaps.loc["all", GREEDY].won),
        "blog_regret": f"{summary.regret['all']:.1f}",
        "blog_greedy": f"{summary.regret[GREEDY]:.1f}",
        "blog_stays": percent(stays["all"]),
        "twin_stays": percent(stays["no slip"]),
        "right_slopes": pair(final[~trapped]),
        "trapped_slopes": pair(final[trapped]),
        "twin_slopes": pair(slopes["no slip"][:, 1]),
        "slips": "\n".join(f"- **{name}**: {meaning}." for name, meaning in SLIPS.items()),
    }
    figure = Figure(figsize=(8, 5), layout="constrained")
    study.plot_final_regret(figure.subplots())
    return figures, {"slips": (header, rows)}, figure


def main():
    data.argument_parser(__doc__).parse_args()
    start = time.process_time()
    grid = runs.grid(EPISODES)
    *blog_part, picture = slips(grid)
    figures, tables = {}, {}
    for own_figures, own_tables in (winners(grid), wrong_arms(grid), blog_part):
        figures |= own_figures
        tables |= own_tables
    figures["minutes"] = f"{(time.process_time() - start) / 60:.1f}"
    figures["processor"] = dict(publish.machine_table()[1])["Processor"]

    docs = publish.ROOT / "docs"
    page = Template(Path(__file__).with_name("two_arm_page.md").read_text(encoding="utf-8"))
    (docs / "two-arm.md").write_text(page.substitute(figures), encoding="utf-8")
    picture.savefig(docs / "images" / "two-arm-slips.png", dpi=90)
    for name, table in tables.items():
        publish.write_table(f"two-arm-{name}", *table)


if __name__ == "__main__":
    main()
