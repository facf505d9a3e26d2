"""No printed claim of `portfolio`, `provision` or `combine` is refuted, over flags, gaps and states.

`REGRETTA_CLAIMS` is the number of seeded runs in all.
"""

import os
from pathlib import Path

import claims
import numpy as np
import pandas as pd
import pytest
from conftest import write

import regretta

RUNS = int(os.environ.get("REGRETTA_CLAIMS", "150"))

pytestmark = pytest.mark.filterwarnings("ignore")


def pick(random, *choices):
    return choices[random.integers(len(choices))]


def played(task, rows, shaped, output, random, **settings):
    """Runs a task on a table, whole or in parts on a state. Gives its output CSV, JSON and summary."""
    for name in ["state", "out.csv"]:
        Path(name).unlink(missing_ok=True)
    cuts = sorted({*random.integers(min(8, len(rows) - 1), len(rows), pick(random, 0, 0, 1, 2))})
    if cuts:
        settings |= {"state": "state", "append": True}
    settings |= {output: "out.csv", "window": pick(random, None, 7, 20)}
    for start, end in zip([0, *cuts], [*cuts, len(rows)], strict=True):
        result = task(write("rows.csv", shaped(rows[start:end])), **settings)
    return pd.read_csv("out.csv", float_precision="round_trip"), result.to_dict(), str(result)


def days(count):
    return pd.Index(pd.date_range("2024-01-01", periods=count).astype(str), name="date")


def punched(rows, random, first):
    """The rows with stretches of blanks from the row `first` on. Some last to the end."""
    for _ in range(pick(random, 0, 1, 3)):
        start = random.integers(first, len(rows))
        rows.iloc[start : start + pick(random, 1, 2, 5, 6, 12, 99), random.integers(rows.shape[1])] = np.nan
    return rows


def portfolio(random):
    count, assets = random.integers(12, 60), random.integers(2, 5)
    moves = random.normal(pick(random, -0.01, 0, 0.01), pick(random, 0.01, 0.05), (count, assets))
    prices = punched(pd.DataFrame(moves, days(count), list("ABCD"[:assets])), random, 2)
    jumps = random.normal(0, 0.7, prices.shape) * prices.shift().isna()
    prices = 100 * np.exp((prices + jumps).cumsum())
    if assets > 2:
        prices.iloc[: pick(random, 0, 0, 5, 20), -1] = np.nan
    settings = {
        "learner": pick(
            random, "blend", "blend", "uniform", "buy-and-hold", "eg", "ons", "leader", "ogd", "olmar", "pamr"
        ),
        "cost_per_side": pick(random, 0, 0, 0.002),
        "max_weight": pick(random, None, None, 0.6),
        "max_volatility": pick(random, None, None, None, 0.01),
        "max_cvar": pick(random, None, None, None, 0.02),
        "max_drawdown": pick(random, None, None, None, 0.2),
        "max_turnover": pick(random, None, None, None, 0.2),
        "delist_after": pick(random, None, None, 1, 3),
        "by": pick(random, None, None, "ticker"),
    }

    def shaped(rows):
        # A file with none of the state's assets is refused, so the first always has its column.
        wide = rows.loc[:, rows.notna().any() | (rows.columns == "A")].reset_index()
        return wide.melt("date", var_name="ticker").dropna() if settings["by"] else wide

    return prices, *played(
        regretta.portfolio, prices.dropna(how="all"), shaped, "decisions", random, **settings
    )


def provision(random):
    count, services, period = random.integers(25, 60), pick(random, 1, 1, 2), pick(random, 1, 3, 5)
    wave = 1 + pick(random, 0, 0.8) * np.sin(2 * np.pi * np.arange(count) / period)[:, None]
    noise = random.gamma(pick(random, 0.3, 30), 1, (count, services))
    demands = pd.DataFrame((10 * wave * noise).round(2), days(count), ["web", "mail"][:services])
    demands[8:] = demands[8:].mask(random.random((count - 8, services)) < pick(random, 0, 0.1))
    top, middle = demands.max().max(), demands.median().min()
    settings = {
        "period": period,
        "lead": pick(random, 0, 0, 1, 4),
        "max_shortfall": pick(random, None, 0.01, 0.2),
        "max_short_rounds": pick(random, None, None, 0.2),
        "limit_window": pick(random, None, None, 10),
        "max_demand": pick(random, None, None, top, middle + 1),
        "replica_size": pick(random, None, None, 0.5),
        "min_capacity": pick(random, None, None, middle),
        "max_capacity": pick(random, None, None, top + 1, (middle + top) / 2 + 1),
        "cooldown": pick(random, 0, 0, 2),
        "by": "service" if services > 1 else None,
    }
    settings["learner"] = (
        "paced" if settings["max_short_rounds"] else pick(random, "paced", "paced", "paper", "primal-dual")
    )
    has_gaps = random.random() < 0.5

    def shaped(rows):
        long = rows.reset_index().melt("date", var_name="service").sort_values("date", kind="stable")
        return long.dropna() if has_gaps and long.value.notna().any() else long

    return demands, *played(
        regretta.provision, demands, shaped, "decisions", random, column="value", **settings
    )


def combine(random):
    count, forecasters = random.integers(12, 60), random.integers(1, 5)
    targets = 50 + random.normal(0, 5, count).cumsum()
    errors = random.normal(
        random.normal(0, 2, forecasters), random.uniform(0.1, 5, forecasters), (count, forecasters)
    )
    rows = pd.DataFrame(targets[:, None] + errors, days(count)).add_prefix("f").round(2)
    rows.iloc[:, 1:] = rows.iloc[:, 1:].mask(
        random.random((count, forecasters - 1)) < pick(random, 0, 0, 0.02), -9999
    )
    rows = punched(rows.assign(y=targets), random, 4)
    if forecasters > 1:
        rows.iloc[: pick(random, 0, 0, 10), -2] = np.nan
    settings = {"convex": pick(random, False, True), "interval": pick(random, None, 0.8)}
    settings |= pick(random, {}, {}, {"loss": "absolute"}, {"quantile": 0.9}) | pick(
        random, {}, {}, {"delay": 3}, {"batch": 5}
    )

    def shaped(part):
        return part.drop(
            columns=[name for name in part.columns[1:-1] if part[name].isna().all()]
        ).reset_index()

    return rows, *played(regretta.combine, rows, shaped, "predictions", random, target="y", **settings)


JUDGES = {portfolio: claims.judge_portfolio, provision: claims.judge_provision, combine: claims.judge_combine}


@pytest.mark.parametrize("task", JUDGES, ids=lambda task: task.__name__)
def test_no_claim_is_refuted(task):
    failures = []
    for seed in range(-(-RUNS // len(JUDGES))):
        random = np.random.default_rng(seed)
        try:
            JUDGES[task](*task(random), random)
        except (AssertionError, ValueError) as failure:
            failures.append(f"seed {seed}: {str(failure).splitlines()[0]}")
    assert not failures, f"{len(failures)} runs fail:\n" + "\n".join(failures[:10])


@pytest.mark.parametrize("task", JUDGES, ids=lambda task: task.__name__)
def test_the_oracle_refutes_a_bound_that_is_a_little_too_low(task):
    refuted = 0
    for seed in range(10):
        random = np.random.default_rng(seed)
        rows, output, result, text = task(random)
        bound = result["certificate"]["value"] if result["regret"] is None else result["regret"]
        result["certificate"]["value"] = bound - 0.02 * abs(bound)
        try:
            JUDGES[task](rows, output, result, text, random)
        except AssertionError:
            refuted += 1
    assert refuted >= 4
