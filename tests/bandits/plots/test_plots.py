import subprocess
import sys

import matplotlib
import numpy as np
import pytest
from click.testing import CliRunner
from matplotlib import pyplot
from matplotlib.figure import Figure
from PIL import Image
from scipy import special, stats

import fastbandit as fb
from fastbandit.bandits.plots import canvas
from fastbandit.bandits.plots.grid import is_sweep
from fastbandit.cli.study import command

matplotlib.use("agg")
pytestmark = pytest.mark.filterwarnings("error")

COIN = fb.BernoulliBandit([0.3, 0.6])


class First:
    def __init__(self, seed):
        pass

    def choose(self, x):
        return 0

    def update(self, arm, reward, x):
        pass


def simulate(policies, world=COIN, rounds=100, episodes=1):
    return fb.simulate(policies, world, rounds, episodes, n_jobs=1)


def replay(policy, world, rounds):
    return simulate({"it": policy}, world, rounds).episode("it")


def texts(artists):
    return [artist.get_text() for artist in artists]


def band_at(band, x):
    vertices = band.get_paths()[0].vertices
    heights = vertices[vertices[:, 0] == x, 1]
    return heights.min(), heights.max()


@pytest.fixture(autouse=True)
def close_figures():
    yield
    pyplot.close("all")


@pytest.fixture(scope="module")
def study():
    return simulate({"greedy": fb.EGreedy(), "bold": fb.EGreedy(epsilon=0.4)}, episodes=50)


@pytest.fixture(scope="module")
def swept():
    grid = fb.sweep(fb.EGreedy, discount=[1.0, 0.9], epsilon=[0.3, 0.0, 0.1, 0.2, 0.4, 0.5])
    return simulate(grid | {"first": First}, episodes=20)


@pytest.fixture(scope="module")
def episode():
    return replay(fb.ThompsonSamplingLR(), fb.ContextualMAB(contexts="sine"), 1000)


def test_a_study_needs_no_matplotlib_until_it_is_drawn():
    code = "import sys, fastbandit.cli.study; sys.exit('matplotlib' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_regret_is_the_mean_within_its_interval(study):
    given = Figure().subplots()
    assert study.plot(ax=given) is given
    assert not pyplot.get_fignums()
    for name, line, band in zip(study.names, given.lines, given.collections, strict=True):
        np.testing.assert_allclose(line.get_ydata(), study.regret[name])
        np.testing.assert_allclose(band_at(band, 100), study.summary().loc[name, ["low", "high"]])


@pytest.mark.parametrize(("band", "levels"), [("quantiles", (0.1, 0.9)), ((0, 1), (0, 1))])
def test_quantile_bands_surround_the_median(study, band, levels):
    ax, final = study.plot(band=band, policies="bold"), study.final_regret["bold"]
    assert ax.lines[0].get_ydata()[-1] == pytest.approx(final.median())
    assert band_at(ax.collections[0], 100) == pytest.approx(tuple(final.quantile(levels)))


@pytest.mark.parametrize("log", ["xy", None])
def test_log_axes_reach_from_the_first_round_to_the_last(log):
    long = simulate(fb.EGreedy(), rounds=50_000, episodes=30)
    ax = long.plot(log=log, band=None)
    assert log or (ax.get_xlim(), ax.get_ylim()[0]) == ((0, 50_000), 0)
    ax.set(xscale="log", yscale="log")
    assert ax.get_xlim() == pytest.approx((1, 50_000))
    assert long.regret.iloc[0, 0] / 2 < ax.get_ylim()[0] < long.regret.iloc[0, 0]
    assert ax.lines[0].get_xdata()[:11].tolist() == [*range(1, 11), 20]


def test_of_many_policies_the_best_are_named_and_all_are_drawn(swept):
    ax = swept.plot(band=None)
    *named, rest = texts(ax.get_legend().get_texts())
    assert set(named) == set(swept.summary()["regret"].nsmallest(7).index)
    assert rest == "6 with more regret"
    assert len(ax.collections[0].get_segments()) == 6


def test_final_regret_is_a_histogram_with_its_marks(study):
    ax, final = study.plot_final_regret(), study.final_regret
    marks = {line.get_label(): line.get_xdata() for line in ax.lines}
    np.testing.assert_allclose(marks["mean"], final.mean())
    np.testing.assert_allclose(marks["99% quantile"], final.quantile(0.99))
    for name, patch in zip(study.names, ax.patches, strict=True):
        tops, edges, floor = patch.get_data()
        counts = np.histogram(final[name], edges)[0]
        assert counts.sum() == 50
        np.testing.assert_allclose((floor - tops) / (floor - tops).max(), counts / counts.max())


def test_a_loaded_sweep_finds_its_options(swept, tmp_path):
    swept.save(tmp_path / "study")
    ax = fb.load(tmp_path / "study").plot_sweep()
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("epsilon", "discount")
    regret = swept.summary()["regret"]
    wanted = [
        [regret[f"EGreedy(discount={discount}, epsilon={tenths / 10:g})"] for tenths in range(6)]
        for discount in (0.9, 1)
    ]
    np.testing.assert_array_equal(ax.images[0].get_array(), wanted)
    row, column = np.unravel_index(np.argmin(wanted), (2, 6))
    assert ax.patches[0].get_xy() == (column - 0.5, row - 0.5)
    np.testing.assert_array_equal(swept.plot_sweep(y="epsilon").images[0].get_array().T, wanted)


def test_a_third_option_gets_rows_of_its_own():
    options = {"epsilon": [0.1, 0.2], "discount": [0.9, 1], "explore_rounds": [5, 10]}
    result = simulate(fb.sweep(fb.EGreedy, **options))
    ax = result.plot_sweep(x="epsilon", y="explore_rounds", value="reward")
    assert texts(ax.get_yticklabels()) == ["5, 0.9", "5, 1", "10, 0.9", "10, 1"]
    assert sorted(ax.images[0].get_array().ravel()) == sorted(result.summary()["reward"])


def test_a_sweep_of_users_code_is_found_by_its_names():
    ax = simulate(fb.sweep(lambda width: First, width=[10, 2])).plot_sweep()
    assert (ax.get_xlabel(), texts(ax.get_xticklabels())) == ("width", ["2", "10"])


def test_policies_named_in_words_are_no_sweep(study, swept):
    assert is_sweep(swept.policies)
    assert not is_sweep(study.policies)


def test_reward_curves_hold_other_features_at_their_means():
    world = fb.ContextualMAB([[1, 2], [3, -1]], intercepts=0.5, contexts=[[0, -1], [2, 4]])
    x, y = world.plot(feature=1).lines[1].get_data()
    assert (x[0], x[-1]) == (-1, 4)
    np.testing.assert_allclose(y, special.expit(0.5 + 3 - x))


def test_a_data_set_shows_each_class_by_a_feature():
    ax = fb.DatasetBandit([[0], [0], [0], [0], [1]], list("aaabb")).plot()
    assert texts(ax.get_legend().get_texts()) == ["a", "b"]
    np.testing.assert_allclose(ax.lines[0].get_xydata(), [[0, 0.75], [1, 0]])


def test_a_users_world_is_averaged_in_bins():
    def generate(rng, rounds):
        x = rng.random((rounds, 1))
        return x, np.hstack([x, 1 - x])

    x, y = fb.CustomBandit(generate, 2, 1).plot(span=(0.5, 1)).lines[1].get_data()
    assert x.min() > 0.5
    np.testing.assert_allclose(y, 1 - x)


def test_a_switching_world_shows_the_phase_asked_for():
    world = fb.SwitchingBandit({0: COIN, 50: fb.BernoulliBandit([0.9, 0.1])})
    assert [bar.get_width() for bar in world.plot(after=49).patches] == [0.3, 0.6]
    assert [bar.get_width() for bar in world.plot(after=50).patches] == [0.9, 0.1]


def test_each_round_is_a_dot_in_its_arms_row(episode):
    shading, dots = episode.plot(rounds=(102, 200)).collections
    x, y = np.array(sorted(dots.get_offsets().tolist())).T
    np.testing.assert_array_equal(x, np.arange(102, 201))
    np.testing.assert_array_equal(y.round(), episode.arms[101:200])
    np.testing.assert_array_equal(y < y.round(), episode.rewards[101:200] == 1)
    shaded = shading.get_array()[..., 3] > 0
    np.testing.assert_array_equal(shaded[0], episode.contexts[101:200, 0] >= 0)


def test_long_episodes_are_binned(episode):
    ax = episode.plot()
    sizes, in_first_row = ax.collections[1].get_sizes(), ax.collections[1].get_offsets()[:, 1] < 0.5
    assert sizes[in_first_row].sum() / sizes.sum() == pytest.approx(np.mean(episode.arms == 0))
    right = (episode.regret == 0).reshape(50, -1).mean(axis=1)
    assert np.corrcoef(ax.lines[0].get_ydata(), right)[0, 1] == pytest.approx(-1)


def test_of_many_arms_the_best_keeps_its_row():
    many = replay(fb.EGreedy(), fb.BernoulliBandit(np.linspace(0.5, 0.9, 1000)), 100)
    ax = many.plot()
    assert texts(ax.get_yticklabels())[-2:] == ["arm 999", "980 others"]
    assert len(ax.collections[1].get_offsets()) == 100


@pytest.mark.parametrize(
    ("policy", "link"),
    [(fb.ThompsonSamplingLR(), special.expit), (fb.LinUCB(covariance="diagonal"), np.array)],
)
def test_the_band_follows_from_the_posterior(policy, link):
    rows = np.random.default_rng(0).normal((500, 0), (40, 1), (50, 2))
    played = replay(policy, fb.ContextualMAB([[0, 1], [0.001, 0]], contexts=rows), 80)
    weight_ax, band_ax = played.plot_posterior(after=60, arms=[1])
    mean, covariance = played.posteriors.mean[59, 1], played.posteriors.covariance[59, 1]
    w, density = weight_ax.lines[0].get_data()
    np.testing.assert_allclose(density, stats.norm.pdf(w, mean[0], np.sqrt(covariance[0, 0])))
    x = np.array([played.contexts[:, 0].max(), played.contexts[:, 1].mean(), 1])
    wanted = link(stats.norm.interval(0.95, x @ mean, np.sqrt(x @ covariance @ x)))
    np.testing.assert_allclose(band_at(band_ax.collections[0], x[0]), wanted)


def test_beta_thompson_shows_its_beta_posterior():
    played = replay(fb.BetaTS(prior=(2, 3)), COIN, 30)
    rewards = played.rewards[played.arms == 1]
    law = stats.beta(2 + rewards.sum(), 3 + (1 - rewards).sum())
    weight_ax, band_ax = played.plot_posterior()
    x, density = weight_ax.lines[1].get_data()
    np.testing.assert_allclose(density, law.pdf(x), rtol=1e-4)  # the study ran in float32
    ends = band_ax.collections[0].get_segments()[1][:, 0]
    np.testing.assert_allclose(ends, law.interval(0.95), rtol=1e-4)


def test_an_arm_never_played_has_no_density():
    played = replay(fb.EGreedy(), COIN, 1)
    drawn = [np.isfinite(line.get_ydata()).any() for line in played.plot_posterior()[0].lines]
    assert drawn == [arm in played.arms for arm in (0, 1)]


def test_one_axes_is_split_and_two_are_used(episode):
    figure = Figure()
    assert list(episode.plot_posterior(figure.subplots())) == figure.axes
    pair = Figure().subplots(2)
    assert list(episode.plot_posterior(pair)) == list(pair)


@pytest.mark.parametrize("labels", [["red", "green", "blue"], [2, 0, 1]])
def test_the_animation_shows_arms_by_their_labels(labels, tmp_path):
    world = fb.DatasetBandit(np.eye(3), [0, 1, 2], labels=labels)
    episode = fb.simulate({"it": fb.ThompsonSamplingLR()}, world, 20, 1).episode("it")
    choices, *_ = episode.animate(tmp_path / "a.gif", arms=labels[:1], frames=1, dpi=20)
    assert choices.get_yticklabels()[0].get_text().endswith(str(labels[0]))


def test_long_decimals_are_cut_only_as_far_as_they_stay_apart():
    assert canvas.labels(["T(a=0.16681005372)", "v1.23456789", 0.12345]) == [
        "T(a=0.167)",
        "v1.23456789",
        "0.12345",
    ]
    assert canvas.labels([0.12341111111, 0.12342222222]) == ["0.12341", "0.12342"]


def test_the_animation_ends_at_the_last_posterior(episode, tmp_path):
    axes = episode.animate(tmp_path / "a.gif", rounds=90, frames=3, dpi=30)
    with Image.open(tmp_path / "a.gif") as gif:
        assert (gif.format, gif.n_frames) == ("GIF", 3)
    for moving, still in zip(axes[1:], episode.plot_posterior(after=90), strict=True):
        for line, wanted in zip(moving.lines, still.lines, strict=True):
            np.testing.assert_array_equal(line.get_xydata(), wanted.get_xydata())


def test_names_stay_text():
    name = r"_$\broken{$"
    world = fb.DatasetBandit([[0], [1]], [name, "b"])
    result = simulate({name: fb.EGreedy()}, world, 10)
    played = result.episode(name)
    regret = result.plot()
    assert len(regret.get_legend().get_texts()) == 1
    others = result.plot_final_regret(), world.plot(), played.plot(), played.plot_posterior()[0]
    for ax in (regret, *others):
        ax.figure.draw_without_rendering()  # raises if a name is read as a formula


def test_what_cannot_be_drawn_is_explained(study, swept, episode, tmp_path):
    long = replay(fb.EGreedy(), COIN, 20_001)
    for draw, message in [
        (lambda: study.plot(band="wide"), "band must be one of"),
        (lambda: study.plot(log=True), "log must be one of"),
        (lambda: study.plot(band=(10, 90)), "two rising quantiles"),
        (lambda: study.plot(policies=["shy"]), "no policy 'shy'"),
        (lambda: study.plot_final_regret(policies=[]), "no policy to draw"),
        (lambda: simulate(fb.EGreedy()).plot_sweep(), "differ in an option"),
        (lambda: swept.plot_sweep(x="alpha"), "do not differ in 'alpha'"),
        (lambda: swept.plot_sweep(x="epsilon", y="epsilon"), "different options"),
        (lambda: swept.plot_sweep(value="luck"), "value must be one of"),
        (lambda: fb.ContextualMAB().plot(feature=1), "feature must be at most 0"),
        (lambda: fb.ContextualMAB().plot(span=(1, 0)), "span must be"),
        (lambda: episode.plot(arms=[2]), "no arm 2"),
        (lambda: episode.plot(rounds=1001), "at most 1,000"),
        (lambda: episode.plot_posterior(after=0), "after must be at least 1"),
        (lambda: swept.episode("first").plot_posterior(), "posteriors are not known"),
        (lambda: episode.animate(tmp_path / "a.mp4"), "must end in .gif"),
        (lambda: long.animate(tmp_path / "a.gif", rounds=3), "too long to keep"),
    ]:
        with pytest.raises(ValueError, match=message):
            draw()
        assert not pyplot.get_fignums()
    with pytest.raises(TypeError, match="one matplotlib Axes"):
        study.plot(Figure())


@pytest.mark.parametrize(("spec", "more"), [("EGreedy", ""), ("EGreedy:epsilon=[0,0.1]", "sweep")])
def test_the_command_writes_its_pictures(spec, more, tmp_path):
    options = ["--policy", spec, "--rounds", "20", "--episodes", "20", "--out", str(tmp_path)]
    assert CliRunner().invoke(command, options).exit_code == 0
    written = {path.stem for path in tmp_path.glob("*.png")}
    assert written == {"regret", "final_regret", *more.split()}
