"""`regretta learn` and `regretta predict`."""

import gzip
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from conftest import call, read, refusal, run, stream, write
from scipy import optimize

SQUARED = ["--target", "y", "--drop", "label"]
LOGISTIC = ["--target", "label", "--drop", "y", "--loss", "logistic"]


def design(frame):
    values = frame[["a", "b", "c"]].to_numpy()
    return np.column_stack([np.ones(len(frame)), (values - values.mean(0)) / values.std(0)])


def test_the_squared_regret_agrees_with_least_squares():
    frame = stream(500)
    result = run("learn", write("rows.csv", frame), *SQUARED, "--predictions", "p.csv")
    paid = ((read("p.csv").prediction - frame.y) ** 2).sum()
    least = np.linalg.lstsq(design(frame), frame.y)[1][0]
    assert result["mean_loss"] == pytest.approx(paid / 500) and result["mean_loss"] < 1.3
    assert result["regret"] == pytest.approx(paid - least, abs=1e-9 * paid)
    assert result["certificate"]["value"] == pytest.approx(result["regret"])


def test_the_logistic_regret_agrees_with_scipy():
    frame = stream(2000)
    result = run("learn", write("rows.csv", frame), *LOGISTIC)
    signed = design(frame) * (1 - 2 * frame.label.to_numpy())[:, None]
    least = optimize.minimize(
        lambda weights: np.logaddexp(0, signed @ weights).mean(), np.zeros(4), tol=1e-9
    ).fun
    assert result["best_fixed"]["mean_loss"] == pytest.approx(least, rel=1e-7)
    assert result["regret"] <= result["certificate"]["value"] < 2 * result["regret"]


def test_every_format_gives_the_same_bits():
    frame = stream(200).drop(columns="label")
    expected = run("learn", write("rows.csv", frame), "--target", "y")
    Path("rows.gz").write_bytes(gzip.compress(frame.to_csv(sep="\t", index=False).encode()))
    frame.to_parquet("rows.parquet")
    write("rows.svm", "".join(f"{y!r} 0:{a!r} 1:{b!r} 2:{c!r}\n" for a, b, c, y in frame.to_numpy().tolist()))
    others = [run("learn", name, "--target", "y") for name in ("rows.gz", "rows.parquet", "rows.svm")]
    for other in [*others, run("learn", "-", "--target", "Y", stdin=frame.to_csv(index=False))]:
        assert (other["mean_loss"], other["regret"]) == (expected["mean_loss"], expected["regret"])


def test_categories_dates_text_labels_and_missing_cells_are_learnt():
    kinds = np.random.default_rng(0).choice(["red", "Green", "blue", ""], 400)
    frame = pd.DataFrame(
        {"day": pd.date_range("2024-01-01", periods=400), "kind": kinds, "size": [1.0, None] * 200}
    )
    frame["answer"] = np.where(kinds == "red", "spam", "ham")
    frame.loc[[5, 9], "answer"] = None
    result = run(
        "learn", write("rows.csv", frame), "--target", "answer", "--positive", "SPAM", "--state", "s"
    )
    assert (result["rounds"], result["skipped_rows"]) == (398, 2) and result["mean_loss"] < 0.15
    assert result["best_fixed"]["separable"] and "separates" in result["best_fixed"]["comparator"]
    new = write("new.csv", "size,kind,day\n1,RED,2025-03-01\n,violet,2025-03-01\n")
    red, unseen = run("predict", new, "--state", "s")["predictions"]
    assert red > 0.8 and 0 < unseen < red


@pytest.mark.parametrize("flags", [SQUARED, LOGISTIC])
def test_a_later_row_moves_no_earlier_prediction(flags):
    frame = stream(60)
    run("learn", write("rows.csv", frame[:50]), *flags, "--predictions", "short.csv")
    frame.loc[49, ["y", "label"]] = [1e6, 1 - frame.label[49]]
    frame.loc[50:, "a"] = 1e30
    run("learn", write("rows.csv", frame), *flags, "--predictions", "long.csv")
    assert read("long.csv").prediction[:50].equals(read("short.csv").prediction)


@pytest.mark.parametrize("cell", ["NaN", "inf", "1e200", "oops"])
def test_a_bad_cell_is_named_and_leaves_the_state_untouched(cell):
    run("learn", write("good.csv", "x,y\n1,2\n2,4\n"), "--target", "y", "--state", "s")
    before = Path("s").read_bytes()
    bad = write("bad.csv", f"x,y\n3,6\n{cell},8\n5,10\n")
    assert 'bad.csv, line 3, column 1 ("x")' in refusal("learn", bad, "--state", "s")
    assert Path("s").read_bytes() == before
    result = run("learn", bad, "--state", "s", "--on-bad-row", "skip")
    assert (result["rounds"], result["skipped_rows"]) == (4, 1)


def test_years_of_two_digits_can_come_first():
    days = pd.date_range("2023-01-01", periods=90)
    rows = write("rows.csv", pd.DataFrame({"day": days.strftime("%y/%m/%d"), "y": range(90)}))
    assert run("learn", rows, "--target", "y", "--date-order", "ymd")["best_fixed"]["mean_loss"] < 1e-12


def test_an_id_column_is_named():
    frame = stream(300).assign(customer=[f"c{row}" for row in range(300)])
    assert '--drop "customer"' in refusal("learn", write("rows.csv", frame), *SQUARED)


@pytest.mark.parametrize("flags", ["--ridge 0.1", "--radius 1", "--ridge 0.1 --radius 1 --learner ogd"])
def test_a_ridge_and_a_radius_bind_the_comparator_too(flags):
    frame = pd.DataFrame(design(stream(300))[:, 1:], columns=["a", "b", "c"]).assign(y=stream(300).y)
    result = run("learn", write("rows.csv", frame), "--target", "y", *flags.split())
    ridge, rows = 0.1 * ("ridge" in flags), design(frame)
    ball = [{"type": "ineq", "fun": lambda weights: 1 - weights @ weights}] * ("radius" in flags)

    def loss(weights):
        return np.mean((rows @ weights - frame.y) ** 2) + ridge * weights @ weights / 2

    least = optimize.minimize(loss, np.zeros(4), constraints=ball, method="SLSQP", tol=1e-12).fun
    assert result["best_fixed"]["mean_loss"] == pytest.approx(least, rel=1e-6)
    assert result["certificate"]["value"] == pytest.approx(result["regret"])


def test_resampling_stops_once_the_excess_risk_is_certified():
    rows = write("rows.csv", stream(300))
    result, best = (
        run("learn", rows, *LOGISTIC, "--stop-at", 0.02),
        run("learn", rows, *LOGISTIC)["best_fixed"],
    )
    assert result["mean_loss"] - best["mean_loss"] <= result["certificate"]["value"] <= 0.02
    assert not run("learn", rows, *LOGISTIC, "--stop-at", 0.02, "--max-rounds", 100, code=3)["limit_met"]


def test_resampling_uses_the_curvature_of_the_squared_loss():
    rows = write("rows.csv", stream(1000))
    result = run("learn", rows, *SQUARED, "--stop-at", 0.02)
    excess = result["mean_loss"] - run("learn", rows, *SQUARED)["best_fixed"]["mean_loss"]
    assert excess <= result["certificate"]["value"] <= 0.02 and result["rounds"] < 50_000
    assert (result["certificate"]["name"], result["certificate"]["confidence"]) == ("C8", 0.95)


def test_codes_are_categories_and_markers_are_missing_cells_when_that_is_said():
    random = np.random.default_rng(0)
    codes = random.choice(["01067", "04109", "09111"], 400)
    size = random.normal(size=400)
    y = size + 5 * (codes == "04109")
    frame = pd.DataFrame({"code": codes, "size": np.where(np.arange(400) % 10, size, -999.0), "y": y})
    learn = ["learn", write("rows.csv", frame), "--target", "y"]
    assert "--categorical" in call(*learn).stderr and run(*learn, "--missing", -999)["mean_loss"] > 4
    assert run(*learn, "--categorical", "code")["best_fixed"]["mean_loss"] > 0.8
    assert run(*learn, "--categorical", "code", "--missing", -999)["best_fixed"]["mean_loss"] < 0.15


def test_without_hindsight_there_is_a_certificate_all_but_as_tight_and_no_regret():
    learn = ["learn", write("rows.csv", stream(200)), *LOGISTIC]
    solved, plain = run(*learn), run(*learn, "--no-hindsight")
    tight, loose = solved["certificate"].pop("value"), plain["certificate"].pop("value")
    assert plain["regret"] is None and plain["certificate"] == solved["certificate"]
    # On the rows that it holds, the one-pass solver may leave 5e-5 of the loss open.
    assert solved["regret"] <= min(tight, loose) and abs(tight - loose) < 5e-5 * 200 * solved["mean_loss"]


def test_one_wild_target_is_named_and_leaves_the_later_loss_alone():
    def later_loss(frame):
        warnings = call("learn", write("rows.csv", frame), *SQUARED, "--predictions", "p.csv").stderr
        return read("p.csv").loss[600:].mean(), warnings

    frame = stream(1500)
    clean, _ = later_loss(frame)
    frame.loc[500, "y"] = 999999
    loss, warnings = later_loss(frame)
    assert loss < 1.2 * clean and "line 502" in warnings


def test_thousands_of_categories_are_no_ids():
    shops = np.random.default_rng(0).integers(0, 2500, 25_000)
    frame = pd.DataFrame({"shop": [f"s{shop}" for shop in shops], "y": shops % 7})
    assert run("learn", write("rows.csv", frame), "--target", "y", "--no-hindsight")["mean_loss"] < 1


def test_an_output_never_overwrites_the_input():
    rows = write("rows.csv", stream(5))
    assert "named twice" in refusal("learn", rows, *SQUARED, "--predictions", rows)
    assert call("learn", rows, *SQUARED).returncode == 0
