"""`--ahead`, `--issued` and `--period`: only what was known when a prediction was made."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from conftest import call, read, refusal, run, write
from test_serve import serve

import regretta
import regretta.sklearn

TASKS = ["learn", "combine"]


def daily(days, seed=0, kept=1.0):
    """A level that wanders under a weekly pattern, and two forecasts. A share of the days has a row."""
    random = np.random.default_rng(seed)
    date = pd.date_range("2022-01-03", periods=days)
    y = (100 + random.normal(size=days).cumsum()) * random.uniform(0.5, 1.5, 7)[date.day_of_week]
    rows = pd.DataFrame({"date": date, "y": y + random.normal(0, 2, days)})
    rows = rows.assign(a=y + random.normal(9, 20, days), b=y + random.normal(0, 40, days))
    return rows[random.random(days) < kept].reset_index(drop=True)


def backtest(horizon, step, windows=40, seed=0):
    """Nixtla's table for a random walk, which forecasts the days after each cutoff by its value then."""
    walk = 1000 + np.random.default_rng(seed).normal(size=step * windows + horizon + 1).cumsum()
    days = pd.date_range("2024-01-01", periods=len(walk))
    made = np.repeat(np.arange(windows) * step, horizon)
    due = made + np.tile(np.arange(1, horizon + 1), windows)
    return pd.DataFrame(
        {"unique_id": "shop", "ds": days[due], "cutoff": days[made], "y": walk[due], "Naive": walk[made]}
    )


def predictions(task, rows, *flags):
    run(task, write("rows.csv", rows), "--target", "y", "--interval", 0.9, "--predictions", "p.csv", *flags)
    return read("p.csv")[["prediction", "lower", "upper"]]


def moved(task, rows, is_changed, *flags):
    """Which predictions move when some targets change."""
    changed = rows.assign(y=rows.y + 30 * is_changed)
    return (predictions(task, rows, *flags) != predictions(task, changed, *flags)).any(axis=1).to_numpy()


@pytest.mark.parametrize(
    ("task", "flags"),
    [
        ("combine", []),
        ("learn", []),
        ("learn", ["--period", "1w"]),
        ("learn", ["--period", "1w", "--quantile", 0.8]),
    ],
)
@pytest.mark.parametrize(("ahead", "offset"), [("10d", {"days": 10}), ("2mo", {"months": 2})])
def test_a_target_changes_no_prediction_that_was_made_before_its_time(task, flags, ahead, offset):
    rows = daily(400, kept=0.7)
    for time in rows.date[rows.date.dt.day.between(5, 20)].iloc[[40, 90]]:
        could_know = (rows.date >= time + pd.DateOffset(**offset)).to_numpy()
        has_moved = moved(task, rows, rows.date == time, "--ahead", ahead, *flags)
        assert not has_moved[~could_know].any() and has_moved[could_know][0]


@pytest.mark.parametrize(
    ("task", "flags"), [("combine", []), ("combine", ["--issued", "cutoff"]), ("learn", ["--period", "1w"])]
)
@pytest.mark.parametrize("step", [2, 10])
def test_nor_one_of_a_backtest_whose_horizons_may_overlap(task, flags, step):
    rows = backtest(10, step)
    time = rows.ds[203]
    could_know = (rows.cutoff >= time).to_numpy()
    has_moved = moved(task, rows, rows.ds == time, *flags)
    assert not has_moved[~could_know].any() and has_moved[could_know][0]
    attention = " ".join(run(task, write("rows.csv", rows), "--target", "y", *flags)["attention"])
    assert "several series" not in attention and "go back" not in attention


def test_a_backtest_is_not_flattered_under_any_of_the_usual_names_or_with_counters():
    rows = backtest(14, 14)
    honest = regretta.combine(rows, "y")
    assert 0.95 < honest.mean_loss / honest.baselines["plain_mean"] < 1.08
    counted = rows.assign(
        ds=(rows.ds - rows.cutoff[0]).dt.days, cutoff=(rows.cutoff - rows.cutoff[0]).dt.days
    )
    for other in [
        counted,
        rows.rename(columns={"cutoff": "Issued At"})[["Issued At", "ds", "y", "Naive"]],
        rows.assign(**{"Naive-lo-90": rows.Naive - 5, "Naive-hi-90": rows.Naive + 5}),
    ]:
        result = regretta.combine(other, "y")
        assert result.mean_loss == honest.mean_loss and result.forecasters == ["Naive"]
    unnamed = write("rows.csv", rows.rename(columns={"cutoff": "since"}))
    assert '--issued "since"' in " ".join(run("combine", unnamed, "--target", "y")["attention"])
    assert run("combine", unnamed, "--target", "y", "--issued", "since")["mean_loss"] == pytest.approx(
        honest.mean_loss
    )


def test_each_horizon_has_intervals_of_its_own_width():
    rows = backtest(14, 14, windows=300)
    result = regretta.combine(rows, "y", interval=0.9, convex=True)
    lead = (rows.ds - rows.cutoff).dt.days[280:]
    held = ((result.lower <= rows.y) & (rows.y <= result.upper))[280:].groupby(lead).mean()
    width = pd.Series(result.upper - result.lower)[280:].groupby(lead).median()
    assert held.between(0.83, 0.97).all() and width[14] > 2.5 * width[1]


@pytest.mark.parametrize("task", TASKS)
def test_on_even_rows_a_time_ahead_is_a_delay(task):
    rows = daily(200)
    delayed = predictions(task, rows, "--delay", 6)
    assert all(predictions(task, rows, "--ahead", ahead).equals(delayed) for ahead in ["1w", "168h", 7])
    month_ends = rows.assign(date=pd.date_range("2000-01-31", periods=200, freq="ME"))
    assert predictions(task, month_ends, "--ahead", "3mo").equals(predictions(task, month_ends, "--delay", 2))
    local = rows.assign(date=rows.date.dt.tz_localize("Europe/Paris"))
    assert predictions(task, local, "--ahead", "7d").equals(predictions(task, local, "--delay", 6))


@pytest.mark.parametrize(
    ("task", "rows", "flags"),
    [
        ("learn", daily(150, kept=0.8), "--ahead 5d --period 1w"),
        ("learn", daily(150), "--ahead 3 --period 7 --batch 4"),
        ("learn", backtest(6, 2), "--issued cutoff --period 1w"),
        ("combine", daily(150, kept=0.8), "--ahead 5d"),
        ("combine", backtest(6, 2), ""),
    ],
)
def test_a_file_that_grows_gives_the_whole_run(task, rows, flags):
    whole = predictions(task, rows, *flags.split())
    for end in [2, 57, 58, len(rows)]:
        given = flags.split() * (end == 2)
        keeping = ["--state", "s", "--resume", "--predictions", "parts.csv", "--append"]
        result = run(
            task, write("part.csv", rows[:end]), "--target", "y", "--interval", 0.9, *given, *keeping
        )
    assert read("parts.csv")[whole.columns].equals(whole) and result["rounds"] == len(rows)


@pytest.mark.parametrize(("task", "flags"), [("learn", ["--period", "1w"]), ("combine", [])])
def test_each_key_of_a_ragged_backtest_runs_as_it_would_alone_also_in_parts(task, flags):
    shops = {name: backtest(5, step, seed=step).assign(unique_id=name) for name, step in [("a", 2), ("b", 5)]}
    rows = pd.concat(shops.values()).sort_values("cutoff", kind="stable")
    keeping = ["--by", "unique_id", "--state", "s", "--resume", "--predictions", "parts.csv", "--append"]
    for end in [3, 151, len(rows)]:
        part = write("part.csv", rows[:end])
        result = run(task, part, "--target", "y", "--interval", 0.9, *flags, *keeping)
    assert not {"repeat", "late", "back"} & set(" ".join(result["attention"]).split())
    for name, together in read("parts.csv").groupby("unique_id"):
        alone = predictions(task, shops[name].drop(columns="unique_id"), *flags)
        assert np.array_equal(together[alone.columns], alone)


@pytest.mark.parametrize("task", TASKS)
def test_rows_that_cannot_keep_to_their_horizon_are_refused(task):
    def problem(rows, *flags):
        return refusal(task, write("rows.csv", rows), "--target", "y", *flags)

    rows = daily(40)
    assert "line 42" in (twice := problem(pd.concat([rows, rows]), "--ahead", "7d")) and "--by" in twice
    assert "--time" in problem(rows.drop(columns="date"), "--ahead", "7d")
    assert "line 7" in problem(rows.assign(date=rows.date.mask(rows.index == 5)), "--ahead", "7d")
    assert "--date-order" in problem(rows.assign(date=rows.date.dt.strftime("%d/%m/%Y"))[:9], "--ahead", "7d")
    assert "such as 24, 7d or 3mo" in problem(rows, "--ahead", "1y")
    assert "at least 1" in problem(rows, "--ahead", 0)
    assert "cutoff" in problem(backtest(5, 1).sort_values(["ds", "cutoff"]), "--issued", "cutoff")


def monthly(years, seed):
    """Growth, times a pattern that is the same each year."""
    random = np.random.default_rng(seed)
    month = pd.date_range("1990-01-01", periods=12 * years, freq="MS")
    level = 1000 * np.exp(random.normal(0.01, 0.02, len(month)).cumsum())
    y = level * np.tile(random.uniform(0.6, 1.4, 12), years) * random.normal(1, 0.03, len(month))
    return pd.DataFrame({"month": month, "y": y})


def test_a_period_beats_the_seasonal_naive_forecast_and_its_intervals_hold():
    ratios, held = [], []
    for seed in range(10):
        rows = monthly(16, seed)
        result = regretta.learn(rows, "y", ahead="3mo", period="12mo", interval=0.9)
        naive = (rows.y - rows.y.shift(12).fillna(rows.y.shift(3)).fillna(0)) ** 2
        assert result.baselines["seasonal_naive"] == pytest.approx(naive.mean())
        ratios.append(np.sqrt(((result.predictions - rows.y) ** 2)[96:].sum() / naive[96:].sum()))
        held.append(((result.lower <= rows.y) & (rows.y <= result.upper))[96:].mean())
    assert np.mean(ratios) < 0.6 and min(held) >= 0.8


def test_the_cycle_stays_in_place_on_ragged_rows_and_on_weeks_that_do_not_divide_a_year():
    ragged = regretta.learn(
        daily(700, kept=0.6)[["date", "y"]], "y", period="1w", no_calendar=True, window=200
    )
    assert ragged.windows[1]["mean_loss"] < 20 < 500 < ragged.windows[1]["baselines"]["previous_target"]
    week = pd.date_range("2010-01-04", periods=400, freq="W")
    rows = pd.DataFrame({"week": week, "y": 100.0 * (week.month == 12)})
    late = regretta.learn(rows, "y", ahead="8w", period="12mo", window=200).windows[1]
    assert late["baselines"]["seasonal_naive"] < 0.4 * late["baselines"]["running_mean"]


@pytest.mark.parametrize("loss", ["squared", "huber", "quantile", "poisson"])
@pytest.mark.parametrize("shape", ["exact cycle", "noise", "wild target", "zeros"])
def test_the_bound_against_the_baselines_covers_the_seasonal_one(loss, shape):
    random = np.random.default_rng(0)
    y = {
        "exact cycle": np.tile(random.uniform(0, 1000, 50), 12),
        "noise": random.gamma(2, 10, 600),
        "wild target": np.tile(random.uniform(0, 9, 50), 12) + 1e7 * (np.arange(600) == 300),
        "zeros": random.poisson(0.05, 600),
    }[shape]
    result = run(
        "learn",
        write("rows.csv", pd.DataFrame({"y": y})),
        "--target",
        "y",
        "--loss",
        loss,
        "--period",
        50,
        "--ahead",
        9,
    )
    regret = 600 * (result["mean_loss"] - min(result["baselines"].values()))
    bound = result["baseline_guarantee"]
    assert regret <= bound["value"] and "a cycle ago" in bound["comparator"]
    assert shape != "exact cycle" or result["mean_loss"] < 1.2 * result["baselines"]["seasonal_naive"]


def test_a_label_has_no_period():
    rows = write("rows.csv", daily(20).assign(y=[0, 1] * 10))
    assert "not a label" in refusal("learn", rows, "--target", "y", "--loss", "logistic", "--period", "1w")


@pytest.mark.parametrize(("task", "flags"), [("learn", ["--period", "1w"]), ("combine", [])])
def test_a_service_that_is_told_on_time_answers_as_the_file_does(task, flags):
    rows = backtest(7, 7, windows=12).drop(columns="unique_id")
    flags = ["--issued", "cutoff", *flags]
    requests = []
    for _, window in rows.astype({"ds": str, "cutoff": str}).groupby("cutoff"):
        requests += [{"id": id, "ask": row} for id, row in window.drop(columns="y").to_dict("index").items()]
        requests += [{"id": id, "tell": y} for id, y in window.y.items()]
    keeping = ["--interval", 0.9, "--target", "y", "--state", "s"]
    answers = serve(requests[:70], task, *flags, *keeping) + serve(requests[70:], task, "--state", "s")
    served = pd.DataFrame([answer for answer in answers if "prediction" in answer])
    replayed = predictions(task, rows, *flags)
    assert np.allclose(served.prediction, replayed.prediction) and np.allclose(
        served.upper[14:], replayed.upper[14:]
    )


def test_a_state_that_holds_targets_back_can_predict_be_served_and_go_on():
    rows = daily(300)[["date", "y"]]
    run(
        "learn",
        write("past.csv", rows[:280]),
        "--target",
        "y",
        "--ahead",
        "1w",
        "--period",
        "1w",
        "--state",
        "s",
    )
    stored = Path("s").read_text()
    future = run("predict", write("future.csv", rows[280:][["date"]]), "--state", "s")["predictions"]
    assert np.abs(future - rows.y[280:]).mean() < 0.3 * rows.y[280:].std() and Path("s").read_text() == stored
    answer, _ = serve(
        [{"id": 1, "ask": {"date": str(rows.date[280].date())}}, {"id": 1, "tell": None}],
        "learn",
        "--state",
        "s",
    )
    assert answer["prediction"] == future[0]
    assert run("learn", write("rest.csv", rows[280:]), "--state", "s")["rounds"] == 300
    assert "conflicts" in refusal("learn", "rest.csv", "--state", "s", "--ahead", "2w")
    with pytest.raises(ValueError, match="needs its rows' times"):
        regretta.sklearn.Regressor.load("s")


def test_rows_without_a_target_are_predicted_from_all_that_is_known():
    rows = backtest(7, 7)
    whole = regretta.combine(rows, "y", interval=0.9)
    upcoming = regretta.combine(rows.assign(y=rows.y[:-7]), "y", interval=0.9).upcoming
    assert [row["upper"] for row in upcoming] == list(whole.upper[-7:])


def test_a_summary_speaks_in_dates_and_in_the_units_of_the_target():
    flags = [
        "learn",
        write("rows.csv", monthly(10, 0)),
        "--target",
        "y",
        "--ahead",
        "3mo",
        "--period",
        "12mo",
    ]
    text = " ".join(call(*flags, "--predictions", "p.csv").stdout.split())
    y, prediction = read("p.csv").target, read("p.csv").prediction
    rmse, naive = (
        np.sqrt(((y - guess)[3:] ** 2).mean()) for guess in [prediction, y.shift(12).fillna(y.shift(3))]
    )
    assert text.startswith(
        f"In the 120 rounds from 1990-01-01, but for the first 3, which knew no target, the RMSE was "
        f"{rmse:.5g}, {100 * (1 - rmse / naive):.0f}% below that of the target a cycle ago."
    )
    assert "predicted 3mo ahead" in text


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("ahead", ["1", "1d"])
def test_a_backtest_is_not_taken_for_rows_a_fixed_time_ahead(task, ahead):
    table = write("rows.csv", backtest(7, 1)[["cutoff", "ds", "y", "Naive"]])
    assert 'pass --issued "cutoff"' in refusal(task, table, "--target", "y", "--ahead", ahead)


def test_a_cutoff_that_is_dropped_still_holds_the_targets_back():
    rows = backtest(7, 1)
    assert predictions("learn", rows, "--drop", "cutoff").equals(predictions("learn", rows))


def test_times_that_would_flatter_need_attention():
    def findings(rows, *flags):
        return " ".join(run("learn", write("rows.csv", rows), "--target", "y", *flags)["attention"])

    rows = backtest(7, 1)
    assert 'pass --issued "made"' in findings(rows.rename(columns={"cutoff": "made", "ds": "date"}))
    assert "at or after its own time" in findings(rows.assign(cutoff=rows.cutoff + pd.Timedelta(days=1)))
    assert "none of the 100 predictions knew any target" in findings(daily(100), "--ahead", "400d")
    assert "own time" not in findings(rows)


@pytest.mark.parametrize("task", TASKS)
def test_a_services_predictions_are_not_said_to_be_made_ahead(task):
    def predicted(session):
        return " ".join(str(session.result()).split()).split(" predicted ")[1]

    rows = daily(60).astype({"date": str})
    session = regretta.Session(task, target="y", ahead="30d")
    for id, row in enumerate(rows[:40].to_dict("records")):
        target = row.pop("y")
        session.ask(row, id=id)
        session.tell(id, target)
    assert predicted(session).startswith("when asked, from every target told by then")
    session.save("s")
    text = " ".join(call(task, write("rest.csv", rows[40:]), "--state", "s").stdout.split())
    assert "predicted 30d ahead, but 40 by a service when asked" in text
