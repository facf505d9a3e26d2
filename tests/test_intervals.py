"""`--interval`: how narrow the intervals are, and that every front end gives the same ones."""

import numpy as np
import pytest
from conftest import read, run, write
from scipy import stats

import regretta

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
    coverage = np.mean((result.lower <= NOISE) & (NOISE <= result.upper))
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


def test_targets_that_outrun_every_interval_force_unbounded_ones():
    targets = np.tile(10.0 ** np.arange(0, 50, 0.5), 10)
    rows = write("rows.csv", "y,f\n" + "".join(f"{target},0\n" for target in targets))
    result = run("combine", rows, "--target", "y", "--convex", "--interval", "99%", "--predictions", "p.csv")
    written = read("p.csv")
    misses = ((written.target < written.lower) | (written.target > written.upper)).mean()
    assert result["interval"]["forced_rounds"] > 0
    assert misses <= result["interval"]["miss_limit"]["value"] == pytest.approx(0.01 + 21 / 1000)
