"""No certificate of `combine` is below the exact regret, and none is far above it.

REGRETTA_CASES sets the number of tables. The comparisons are of fractions, with no tolerance.
"""

import os
import random
from fractions import Fraction

import hostile
import numpy as np
import pytest
from mix_oracle import errors, least_loss, loss
from scipy import optimize, sparse

import regretta

CASES = int(os.environ.get("REGRETTA_CASES", "120"))
# Each with its level of the pinball loss, and its multiple of that loss.
LOSSES = {
    "squared": ({}, None, 1),
    "absolute": ({"loss": "absolute"}, 0.5, 2),
    "quantile": ({"quantile": 0.9}, 0.9, 1),
    "far quantile": ({"quantile": 1e-3}, 1e-3, 1),
}

pytestmark = pytest.mark.filterwarnings("ignore")


def hostile_table(seed, most_rows, most_forecasters):
    """Errors of any scale, repeated, cancelling or absent, around targets that may be far from 0."""
    chance = random.Random(seed)
    rounds, count = chance.randint(2, most_rows), chance.randint(1, most_forecasters)
    origin, scale = chance.choice([0, 0, 1e3, 1e12]), chance.choice([1, 1, 1, 1e-170, 1e-90, 1e20])
    targets = [scale * (origin + value) for value in hostile.column(chance, rounds)]
    absence = chance.choice([0, 0, 0.3])
    forecasts = []
    for target, *offsets in zip(targets, *hostile.columns(chance, rounds, count), strict=True):
        kept = chance.randrange(count)
        row = enumerate(target + scale * offset for offset in offsets)
        forecasts.append([value if own == kept or chance.random() >= absence else None for own, value in row])
    return forecasts, targets


def combine(forecasts, targets, **settings):
    columns = {f"f{index}": column for index, column in enumerate(np.array(forecasts, dtype=float).T)}
    return regretta.combine({"y": targets, **columns}, "y", **settings)


@pytest.mark.parametrize("name", LOSSES)
def test_the_certificate_is_never_below_the_exact_regret(name):
    settings, level, factor = LOSSES[name]
    tight = refuted = 0
    for seed in range(CASES):
        forecasts, targets = hostile_table(seed, *((30, 4) if level is None else (9, 3)))
        result = combine(forecasts, targets, **settings, convex=seed % 2 == 0, delay=seed % 3)
        paid = sum(loss(row[0], level) for row in errors(result.predictions[:, None].tolist(), targets))
        regret = factor * (paid - least_loss(errors(forecasts, targets), level))
        assert Fraction(result.certificate.value) >= regret, seed
        tight += result.certificate.value - regret <= 1e-6 * (factor * paid - min(regret, 0)) + 1e-280
        refuted += Fraction(result.regret) < regret
    assert tight >= 0.9 * CASES
    # The same regret with no allowance for rounding is no bound.
    assert refuted >= 0.1 * CASES


def test_a_forecaster_that_joins_a_state_counts_as_the_mean_until_then():
    forecasts, targets = (
        [[1.0, 4.0, None], [0.5, None, None], [3.0, 2.0, -1.0], [1.0, 1.0, 0.25]],
        [2, 1, 0, 0.5],
    )
    for name, (settings, level, factor) in LOSSES.items():
        combine([row[:2] for row in forecasts[:2]], targets[:2], **settings, state=name)
        result = combine(forecasts[2:], targets[2:], state=name)
        least = factor * least_loss(errors(forecasts, targets), level)
        assert result.best_fixed.mean_loss == pytest.approx(least / 4, abs=1e-9)


def many_errors(rounds, count):
    chance = np.random.default_rng(count)
    return chance.normal(size=(rounds, 3)) @ chance.normal(1, 1, (3, count)) + chance.normal(
        size=(rounds, count)
    )


def least_pinball(errors, level):
    """By the dual programme: the greatest floor under every forecaster's tangent."""
    rounds, count = errors.shape
    rows = sparse.hstack([sparse.csr_array(-errors.T), np.ones((count, 1))])
    bounds = [(-level, 1 - level)] * rounds + [(None, None)]
    return -optimize.linprog([0] * rounds + [-1], rows, np.zeros(count), bounds=bounds).fun


@pytest.mark.parametrize(("rounds", "count"), [(300, 120), (40, 1000)])
def test_many_forecasters_agree_with_scipy(rounds, count):
    forecasts = many_errors(rounds, count) + 3
    lifted = optimize.nnls(np.vstack([forecasts, np.ones(count)]), [0] * rounds + [1])[0]
    squared = np.sum((forecasts @ lifted / lifted.sum()) ** 2)
    for settings, least in [({}, squared), ({"quantile": 0.8}, least_pinball(forecasts, 0.8))]:
        result = combine(forecasts, np.zeros(rounds), **settings)
        assert result.best_fixed.mean_loss * rounds == pytest.approx(least, rel=1e-7)
        assert result.mean_loss * rounds - result.certificate.value == pytest.approx(least, rel=1e-7)


def test_pooled_rows_still_give_a_true_and_close_bound():
    rounds = 3000
    forecasts = many_errors(rounds, 8)
    forecasts[2000:, 0] *= 0.1
    # With 500 columns, 1,046 rows are kept.
    result = combine(np.pad(forecasts, [(0, 0), (0, 492)], "edge"), np.zeros(rounds), quantile=0.8)
    least = least_pinball(forecasts, 0.8)
    assert result.regret is None and "too many" in result.best_fixed.reason
    assert 0.9 * least < result.mean_loss * rounds - result.certificate.value <= least * (1 + 1e-9)


@pytest.mark.parametrize("name", ["squared", "absolute"])
def test_one_wild_cell_does_not_spoil_the_bound(name):
    forecasts = many_errors(200, 4)
    for wild in [1e9, -1e9, 1e36, -1e36]:
        forecasts[50, 2] = wild
        result = combine(forecasts, np.zeros(200), **LOSSES[name][0])
        assert result.best_fixed.gap < 1e-6 * 200 * result.best_fixed.mean_loss
