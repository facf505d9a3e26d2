"""`--interval`: how narrow the intervals are, and that every front end gives the same ones."""

import json

import numpy as np
import pandas as pd
import pytest
from conftest import call, read, refusal, run, stream, write
from scipy import stats

import regretta
import regretta.river
import regretta.sklearn

ROUNDS = 3000
CHANCE = np.random.default_rng(0)
NOISE = CHANCE.normal(size=ROUNDS)

pytestmark = pytest.mark.filterwarnings("ignore:.*past range")


def around(targets, forecast=0.0, **settings):
    """The result for a single outside forecast."""
    rows = {"y": targets, "forecast": np.broadcast_to(forecast, len(targets))}
    return regretta.combine(rows, "y", convex=True, **{"interval": 0.9, **settings})


def score(lower, upper, targets):
    """The mean width plus 20 times the mean distance outside, after the first 100 rounds."""
    return np.mean((upper - lower + 20 * np.maximum(0, np.maximum(lower - targets, targets - upper)))[100:])


SIZES = {
    "steady": (np.ones(ROUNDS), 1.08),
    "calm and stormy": (np.where(np.arange(ROUNDS) // 300 % 2, 8.0, 1.0), 1.25),
    "growing": (np.exp(np.arange(ROUNDS) / 400), 1.12),
    "shrinking": (np.exp(-np.arange(ROUNDS) / 400), 1.15),
}


@pytest.mark.parametrize("law", [stats.norm(5), stats.t(3), stats.expon()], ids=["biased", "heavy", "skewed"])
@pytest.mark.parametrize("name", SIZES)
def test_they_score_nearly_as_well_as_the_true_quantiles(law, name):
    sizes, allowed = SIZES[name]
    targets = sizes * (law.rvs(ROUNDS, random_state=1) - law.median()) + law.median()
    result = around(targets)
    ideal = [sizes * (law.ppf(level) - law.median()) + law.median() for level in (0.05, 0.95)]
    assert score(result.lower, result.upper, targets) < allowed * score(*ideal, targets)
    for misses in [targets < result.lower, targets > result.upper]:
        assert misses.mean() == pytest.approx(0.05, abs=0.012)
    assert result.interval.forced_rounds == 0 and not result.predictions.any()


@pytest.mark.parametrize("level", [0.5, 0.8, 0.99])
@pytest.mark.parametrize("timing", [{}, {"delay": 48}, {"batch": 24}], ids=str)
def test_the_reported_coverage_is_that_of_the_intervals(level, timing):
    result = around(NOISE, interval=level, **timing)
    coverage = np.mean((result.lower <= NOISE) & (result.upper >= NOISE))
    assert result.interval.coverage == pytest.approx(coverage) and coverage == pytest.approx(level, abs=0.015)
    widths = (result.upper - result.lower)[np.isfinite(result.upper)]
    assert result.interval.mean_width == pytest.approx(widths.mean())
    assert result.interval.unbounded_rounds == ROUNDS - len(widths) and result.interval.forced_rounds == 0


@pytest.mark.parametrize("where", [0, 1, 1000])
def test_one_wild_error_is_soon_forgotten(where):
    targets = NOISE.copy()
    targets[where] = 1e9
    result = around(targets)
    assert np.mean((result.upper - result.lower)[where + 50 : where + 300]) < 4.5


def test_errors_that_grow_with_the_forecast_get_intervals_that_do():
    forecast = CHANCE.choice([10.0, 1000.0], ROUNDS)
    result = around(forecast * (1 + 0.1 * NOISE), forecast)
    widths = (result.upper - result.lower)[500:]
    assert widths[forecast[500:] == 10].mean() < 0.25 * widths[forecast[500:] == 1000].mean()


def test_learn_gives_the_same_intervals_on_a_file_in_a_service_and_in_each_estimator():
    frame = stream(600).drop(columns="label")
    X, y = frame.drop(columns="y"), frame.y
    flags = ["--target", "y", "--interval", 0.8, "--predictions", "p.csv", "--state", "s"]
    result = run("learn", write("rows.csv", frame), *flags)["interval"]
    served = read("p.csv")
    assert result["coverage"] == pytest.approx(y.between(served.lower, served.upper).mean())
    assert (
        result["coverage"] == pytest.approx(0.8, abs=0.02) and (served.upper - served.lower)[100:].mean() < 3
    )
    one_by_one = regretta.river.Regressor(interval=0.8)
    for row, target, upper in zip(X.to_dict("records"), y, served.upper, strict=True):
        assert one_by_one.predict_one(row, with_interval=True).upper == upper
        one_by_one.learn_one(row, target)
    batch = regretta.sklearn.Regressor(interval=0.8).fit(X, y)
    assert batch.interval_.to_dict() == one_by_one.interval_report().to_dict() == result
    predicted = run("predict", "rows.csv", "--state", "s", "--interval", 0.8)
    assert batch.predict_interval(X).T.tolist() == [predicted["lower"], predicted["upper"]]
    request = json.dumps({"id": 1, "ask": X.iloc[0].to_dict()}) + "\n"
    assert (
        json.loads(call("serve", "learn", "--state", "s", stdin=request).stdout)["lower"]
        == predicted["lower"][0]
    )


def test_a_state_can_begin_to_keep_intervals_but_not_for_labels():
    rows = write("rows.csv", stream(100))
    run("learn", rows, "--target", "y", "--state", "s")
    assert "learn --interval 0.9" in refusal("predict", rows, "--state", "s", "--interval", 0.9)
    assert run("learn", rows, "--state", "s", "--interval", 0.9, "--again")["interval"]["rounds"] == 100
    assert call("predict", rows, "--state", "s").stdout.startswith("prediction,lower,upper")
    assert "conflicts" in refusal("predict", rows, "--state", "s", "--interval", 0.5)
    assert "not a label" in refusal(
        "learn", rows, "--target", "label", "--loss", "logistic", "--interval", 0.9
    )


def test_targets_that_outrun_every_interval_force_unbounded_ones():
    targets = np.ones(1000)
    targets[4:200:5] = 30.0 ** np.arange(1, 41)
    rows = write("rows.csv", "y,f\n" + "".join(f"{target},0\n" for target in targets))
    result = run("combine", rows, "--target", "y", "--convex", "--interval", "99%", "--predictions", "p.csv")
    written = read("p.csv")
    misses = ((written.target < written.lower) | (written.target > written.upper)).mean()
    assert result["interval"]["forced_rounds"] > 0
    assert misses <= result["interval"]["miss_limit"]["value"] == pytest.approx(0.01 + 21 / 1000)


@pytest.mark.parametrize("delay", [10, 30])
@pytest.mark.parametrize("rate", [0.005, 0.01])
def test_they_follow_their_level_on_a_growing_target_that_comes_late(delay, rate):
    targets = 100 * np.exp(rate * np.arange(365)) + 2 * NOISE[:365]
    result = regretta.learn({"y": targets, "x": NOISE[-365:]}, "y", interval=0.9, delay=delay)
    assert result.interval.coverage > 0.85 and result.interval.forced_rounds == 0


def test_late_targets_give_no_interval_without_a_width():
    result = around(NOISE[:200], delay=30)
    assert (result.upper - result.lower).min() > 0.1


def test_intervals_that_are_off_their_level_need_attention():
    targets = np.where(np.arange(300) < 200, 0, 50) + NOISE[:300]
    assert any("90% intervals held only" in finding for finding in around(targets, delay=100).attention)
    assert not around(NOISE[:300], delay=100).attention


@pytest.mark.parametrize("delay", [0, 24])
def test_first_errors_that_are_alike_by_chance_do_not_inflate_the_intervals(delay):
    errors = np.random.default_rng(0).normal(size=400)
    first = delay and delay + 1
    errors[first : first + 2] = [1, 1 + 1e-6]
    frame = pd.DataFrame({"y": 5 + errors, "f": 5.0})
    result = regretta.combine(frame, target="y", convex=True, interval=0.9, delay=delay)
    widths = np.asarray(result.upper) - np.asarray(result.lower)
    assert np.median(widths[-100:]) < 5 and widths[np.isfinite(widths)].max() < 50
