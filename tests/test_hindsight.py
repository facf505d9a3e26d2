"""The best fixed model of `learn`: its budget, its certificate, and the comparator of --stop-at."""

import os
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from conftest import run, write
from hostile_rows import table
from linear_oracle import Problem
from sklearn.linear_model import LogisticRegression

CASES = int(os.environ.get("REGRETTA_CASES", "180"))


def test_the_certificate_is_at_most_the_regret_plus_the_gap_wherever_hindsight_is_solved():
    random = np.random.default_rng(0)
    shops = random.integers(270, size=3000)
    signal = random.normal(size=270)[shops]
    wide = pd.DataFrame({"shop": [f"s{shop}" for shop in shops], "y": signal + random.normal(size=3000)})
    narrow = pd.DataFrame({"x": signal, "y": (signal > random.logistic(size=3000)) * 1})
    for frame, flags in [(wide, []), (narrow, ["--loss", "logistic"]), (narrow, ["--quantile", 0.4])]:
        result = run("learn", write("rows.csv", frame), "--target", "y", *flags)
        regret, gap = result["regret"], result["best_fixed"]["gap"]
        assert gap < 0.01 and regret <= result["certificate"]["value"] <= regret + gap + 1e-9
        assert result["this_run"]["certificate"]["value"] == result["certificate"]["value"]


def test_nearly_collinear_columns_end_with_a_true_bound():
    random = np.random.default_rng(0)
    place = random.uniform(-1, 1, 300)
    frame = pd.DataFrame(np.cos(np.outer(place, random.normal(size=100)) + random.uniform(0, 6, 100)))
    frame = frame.add_prefix("r").assign(y=(place > random.logistic(size=300) / 2) * 1)
    result = run("learn", write("rows.csv", frame), "--target", "y", "--loss", "logistic", "--no-hindsight")
    constant = -300 * sum(share * np.log(share) for share in (frame.y.mean(), 1 - frame.y.mean()))
    assert 300 * result["mean_loss"] - constant <= result["certificate"]["value"]


def test_a_run_that_pools_no_rows_certifies_as_tightly_as_one_that_does():
    random = np.random.default_rng(0)
    values = random.normal(size=(300, 2))
    targets = values.sum(axis=1) + random.normal(size=300)
    # On the huge column the solve on the rows leaves a gap, and the pooled rows prove more.
    for unit in (1, 1e12):
        frame = pd.DataFrame(values * [unit, 1]).add_prefix("x").assign(y=targets)
        flags = [write("rows.csv", pd.concat([frame] * 10)), "--target", "y", "--quantile", 0.3, "--ridge", 1]
        plain, watched = run("learn", *flags, code=None), run("learn", *flags, "--window", 1000, code=None)
        assert plain["certificate"]["value"] == pytest.approx(watched["certificate"]["value"])


def test_many_classes_are_solved_to_a_small_gap():
    random = np.random.default_rng(2)
    values = random.normal(size=(6000, 4))
    classes = (values @ random.normal(size=(4, 24)) + random.gumbel(size=(6000, 24))).argmax(axis=1)
    frame = pd.DataFrame(values).add_prefix("x").assign(y=classes)
    result = run("learn", write("rows.csv", frame), "--target", "y", "--loss", "multiclass")
    model = LogisticRegression(C=1e9, tol=1e-9, max_iter=1000).fit(values, classes)
    least = -model.predict_log_proba(values)[np.arange(6000), classes].sum()
    assert 0 <= result["certificate"]["value"] - (6000 * result["mean_loss"] - least) < 1e-4 * least


def margins(rows=500):
    """The target is the small difference of two large columns, so the best standardised weights are large."""
    random = np.random.default_rng(0)
    revenue = random.normal(1000, 300, rows)
    cost = revenue - random.normal(50, 15, rows)
    return pd.DataFrame({"revenue": revenue, "cost": cost, "y": revenue - cost + random.normal(size=rows)})


@pytest.mark.parametrize("loss, level", [("squared", 5), ("logistic", 0.1)])
@pytest.mark.parametrize("ridge", [0, 0.002])
def test_a_default_radius_holds_the_best_model(loss, level, ridge):
    frame = margins()
    if loss == "logistic":
        frame["y"] = (frame.y - 50 > 12 * np.random.default_rng(1).logistic(size=500)) * 1
    rows = write("rows.csv", frame)
    flags = ["learn", rows, "--target", "y", "--loss", loss]
    result = run(*flags, "--stop-at", level * (10 if ridge else 1), "--ridge", ridge)
    assert "norm" not in result["certificate"]["comparator"] and not result["attention"]
    if not ridge:
        excess = result["mean_loss"] - run(*flags)["best_fixed"]["mean_loss"]
        assert excess <= result["certificate"]["value"] <= level
    if loss == "squared":
        weights = result["weights"]
        predicted = result["intercept"] + weights["revenue"] * frame.revenue + weights["cost"] * frame.cost
        assert np.mean((predicted - frame.y) ** 2) == pytest.approx(result["mean_loss"])


def test_a_radius_that_may_exclude_the_best_model_is_named():
    flags = ["--target", "y", "--stop-at", 5]
    given = run("learn", write("rows.csv", margins()), *flags, "--radius", 2)
    assert "norm at most 2" in given["certificate"]["comparator"] and not given["attention"]
    # The signal is in the last digits, where no ball of the descent can reach it.
    frame = margins()
    frame["cost"] = frame.revenue + 1e-9 * frame.y
    hidden = run("learn", write("rows.csv", frame), *flags)
    assert (
        "norm at most 2" in hidden["certificate"]["comparator"] and "larger weights" in hidden["attention"][0]
    )


@pytest.mark.parametrize("shard", range(3))
def test_no_model_refutes_the_bounds_on_many_copies_of_a_hard_table(shard):
    """Copies multiply the least loss, and are enough rows to be pooled, merged and sampled."""
    refuted, tight = [], 0
    seeds = range(10_000 + shard, 10_000 + CASES // 3, 3)
    for seed in seeds:
        case = table(seed)
        copies = (9000 if shard == 0 else 2500) // len(case.rows)
        least = copies * Problem(case).least_found(case.extreme_rows)
        frame = pd.DataFrame(case.rows).add_prefix("x").assign(y=case.targets, w=case.counts)
        flags = [f"--{flag}={value}" for flag, value in case.settings.items()]
        flags += ["--target=y", "--drop=w" if case.weights is None else "--weight=w"]
        rows = write("rows.csv", pd.concat([frame] * copies))
        for more in [["--no-hindsight", *["--window=1300"] * (shard == 1)], []]:
            certificate = run("learn", rows, *flags, *more, code=None)["certificate"]
            lower = Fraction(certificate["trivial"]) - Fraction(certificate["value"])
            refuted += [(seed, more, float(lower), float(least))] * (lower > least)
        tight += lower >= least * Fraction(999, 1000) - Fraction(certificate["trivial"]) / 10**9
    assert not refuted
    # Bounds that say nothing would never be refuted.
    assert tight >= 0.6 * len(seeds)
