"""No certificate and no gap of `learn` is refuted by a model whose loss is evaluated exactly.

REGRETTA_CASES sets the number of tables. The comparisons are of fractions, with no tolerance.
"""

import csv
import json
import os
from collections import Counter
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from exact import log
from hostile_rows import LOSSES, Table, table
from linear_oracle import Problem, deviance, exact_loss
from scipy import sparse

from regretta import _native, river, sklearn

CASES = int(os.environ.get("REGRETTA_CASES", "180"))
SHARDS = 3
# The features that make a row too wide for second-order methods.
WIDE = 1600

pytestmark = pytest.mark.filterwarnings("ignore:the rows are sorted")


@pytest.fixture
def learn(capfd):
    """Runs the command on a table. Returns its result, the exact loss paid, and its warnings."""

    def run(case, padding=0):
        flags = [f"--{flag}={value}" for flag, value in case.settings.items()]
        if padding:
            # Features too small to change any loss by much, and whose weights the oracle leaves at 0.
            rows = zip(case.rows.tolist(), case.targets.tolist(), strict=True)
            extra = " ".join(f"{case.rows.shape[1] + index}:1e-200" for index in range(padding))
            lines = [f"{y!r} " + " ".join(f"{i}:{x!r}" for i, x in enumerate(row)) for row, y in rows]
            name, lines = "rows.svm", [f"{lines[0]} {extra}", *lines[1:]]
        else:
            header = ",".join([*(f"x{index}" for index in range(case.rows.shape[1])), "y", "w"])
            rows = np.column_stack([case.rows, case.targets, case.counts]).tolist()
            name, lines = "rows.csv", [header, *(",".join(map(repr, row)) for row in rows)]
            flags.append("--drop=w" if case.weights is None else "--weight=w")
        Path(name).write_text("\n".join(lines) + "\n")
        code = _native.main(
            ["regretta", "learn", name, "--target=y", "--predictions=p.csv", "--json", *flags]
        )
        output, warnings = capfd.readouterr()
        assert code == 0, warnings
        result = json.loads(output)
        scored = csv.DictReader(Path("p.csv").read_text().splitlines())
        paid = sum(
            Fraction(count) * served_loss(case, row) for row, count in zip(scored, case.counts, strict=True)
        )
        return result, paid + Fraction(result["mean_ridge"]) * total_weight(case), warnings

    return run


def served_loss(case, row):
    if case.loss in ("logistic", "multiclass"):
        return Fraction(float(row["loss"]))
    prediction, target = Fraction(float(row["prediction"])), Fraction(float(row["target"]))
    if case.loss == "poisson":
        return deviance(prediction, target, log(prediction))
    return exact_loss((case.loss, case.parameter), prediction, target)


def total_weight(case):
    """What the command divides by: the running sum."""
    return Fraction(case.counts.cumsum()[-1]) or 1


def through_sklearn(case, convert):
    rows = convert(case.rows)
    if case.loss in ("logistic", "multiclass"):
        classes = range(2 if case.loss == "logistic" else 4)
        return (
            sklearn.Classifier(**case.penalty)
            .partial_fit(rows, case.targets, classes, case.weights)
            .certificate_
        )
    return sklearn.Regressor(**case.settings).partial_fit(rows, case.targets, case.weights).certificate_


def through_river(case):
    """Keys come and go, as a 0 is left out. Each target comes three rows late."""
    model = (river.Classifier if case.loss in ("logistic", "multiclass") else river.Regressor)(
        **case.settings
    )
    # The first row has None for 0, which it stands for in a column with no value yet.
    rows = [
        {f"x{index}": value or None for index, value in enumerate(row) if value or number == 0}
        for number, row in enumerate(case.rows.tolist())
    ]
    for number, (target, weight) in enumerate(zip(case.targets.tolist(), case.counts.tolist(), strict=True)):
        for row in rows[number + 3 : number + 4]:
            model.predict_one(row)
        model.learn_one(rows[number], target, weight)
    return model.certificate()


def excesses(case, result, paid, least):
    """By how much each claim of the command is refuted, if that is positive."""
    found = {"certificate": paid - least - Fraction(result["certificate"]["value"])}
    if (best := result["best_fixed"])["gap"] is not None:
        found["gap"] = Fraction(best["mean_loss"]) * total_weight(case) - Fraction(best["gap"]) - least
        found["regret"] = paid - least - Fraction(result["regret"]) - Fraction(best["gap"])
    return found


@pytest.mark.parametrize("shard", range(SHARDS))
def test_no_model_refutes_a_certificate_or_a_gap(shard, learn):
    refuted, tally = [], Counter()
    for seed in range(shard, CASES, SHARDS):
        case = table(seed)
        least = Problem(case).least_found(case.extreme_rows)
        padding = WIDE * (seed % 23 == 0 and case.weights is None)
        result, paid, _ = learn(case, padding)
        found = excesses(case, result, paid, least)
        certificates = {
            "river": through_river(case),
            "sklearn": through_sklearn(case, sparse.csr_array if seed % 3 == 0 else np.asarray),
        }
        for name, certificate in certificates.items():
            assert certificate.confidence == 1
            found[name] = Fraction(certificate.trivial) - Fraction(certificate.value) - least
        refuted += [(seed, name, float(excess), float(least)) for name, excess in found.items() if excess > 0]

        best = result["best_fixed"]
        if (
            best["gap"] is not None
            and case.loss == "squared"
            and not padding
            and "radius" not in case.penalty
        ):
            total = best["mean_loss"] * float(total_weight(case))
            if total != pytest.approx(float(least), rel=1e-9, abs=1e-50):
                refuted.append((seed, "best loss", total, float(least)))
        tally[case.loss] += 1
        tally[case.loss, "tight"] += "gap" in found and -found["gap"] <= least / 1000 + paid / 10**9
    assert not refuted
    # Bounds that say nothing would never be refuted.
    tight = [tally[loss, "tight"] for loss in LOSSES]
    assert min(tight) > 0 and sum(tight) >= 0.7 * sum(tally[loss] for loss in LOSSES), tally


def sentinel_table(row, value, label):
    flags = np.arange(30) % 2 * 1.0
    labels = np.where(np.arange(30) % 5 == 4, 1 - flags, flags)
    return Table(np.insert(flags, row, value)[:, None], np.insert(labels, row, label), "logistic", {}, [row])


@pytest.mark.parametrize("row", [0, 1, 30])
@pytest.mark.parametrize("value", [999999999, 1e20, 9.969209968386869e36])
@pytest.mark.parametrize("label", [0, 1])
def test_a_sentinel_in_any_row_leaves_the_best_logistic_loss_right(row, value, label, learn):
    result, paid, _ = learn(sentinel_table(row, value, label))
    # A fifth of the labels are flipped. A sentinel that contradicts the flag holds its weight at 0.
    least = 30 * (-0.2 * np.log(0.2) - 0.8 * np.log(0.8) if label else np.log(2))
    assert result["best_fixed"]["mean_loss"] * 31 == pytest.approx(least, rel=1e-6)
    assert result["best_fixed"]["gap"] < 1e-4 and result["certificate"]["value"] >= paid - least - 1e-6


def fill_value_table():
    rows = np.random.default_rng(0).integers(2, size=(200, 2)) * 1.0
    rows[0] = 1e20
    return Table(rows, rows[:, 0] - rows[:, 1], "squared", {}, [0])


def nearly_equal_table():
    random = np.random.default_rng(0)
    first, targets = (random.normal(size=2000) * 1e12).round(), random.integers(-1, 2, 2000) * 1.0
    return Table(np.column_stack([first, first + 200 * targets]), targets, "squared", {}, [])


@pytest.mark.parametrize("case", [fill_value_table(), nearly_equal_table()])
def test_a_fit_that_hides_in_the_last_digits_is_found(case, learn):
    result, paid, warnings = learn(case)
    assert result["best_fixed"]["mean_loss"] < 1e-50 and "certify" not in warnings
    assert paid <= result["certificate"]["value"] == pytest.approx(result["regret"])


@pytest.mark.parametrize("loss", ["squared", "logistic"])
def test_ordinary_dependencies_keep_the_bounds_tight(loss, learn):
    random = np.random.default_rng(1)
    size, count, level = (
        random.normal(size=3000),
        random.integers(9, size=3000),
        random.integers(50, size=3000),
    )
    price = random.uniform(1, 9, 50).round(2)[level]
    columns = [
        price,
        size,
        size,
        3.0 * count,
        count,
        np.full(3000, 0.1),
        1.7e9 + np.arange(3000),
        1.8 * size + 32,
    ]
    signal = size + price / 4 - 1 + random.logistic(size=3000)
    targets = signal if loss == "squared" else (signal > 0) * 1.0
    result, _, warnings = learn(Table(np.column_stack([*columns, np.eye(50)[level]]), targets, loss, {}, []))
    total = 3000 * result["best_fixed"]["mean_loss"]
    assert result["best_fixed"]["gap"] < 1e-6 * total and "certify" not in warnings
    assert result["certificate"]["value"] - result["regret"] < (1e-9 if loss == "squared" else 0.2) * total


def test_a_dependency_that_cannot_be_proved_is_named_and_dropping_it_helps(learn):
    random = np.random.default_rng(2)
    parts = random.integers(-9, 10, (200, 45)) * 3.0
    case = Table(np.column_stack([parts * 64 + 3, np.zeros(200)]), random.normal(size=200), "squared", {}, [])
    case.rows[:, -1] = case.rows.sum(axis=1) / 3
    result, _, _ = learn(case)
    findings = " ".join(result["attention"])
    assert result["certificate"]["capped"] and 'column "x45"' in findings and "--drop" in findings
    assert result["best_fixed"]["mean_loss"] is None and result["best_fixed"]["reason"]
    case.rows = case.rows[:, :-1]
    assert not learn(case)[0]["certificate"]["capped"]
