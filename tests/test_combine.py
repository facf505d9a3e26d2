"""`combine`: what it learns, whom it heeds, and what it reads and writes."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from conftest import call, read, refusal, run, write
from tasks import forecasts
from test_serve import serve

import regretta

NAMES = ["sharp", "rough", "high"]


def combine(rows, *flags):
    return run("combine", write("rows.csv", rows), "--target", "y", *flags)


def warnings_of(rows, *flags):
    done = call("combine", write("rows.csv", rows), "--target", "y", *flags)
    assert done.returncode == 0, done.stderr
    return done.stderr


def test_every_figure_follows_from_the_rows_that_were_written():
    rows = forecasts(300)
    rows.loc[:99, "sharp"] = np.nan
    result = combine(rows, "--predictions", "p.csv", "--with-weights", "--window", 100)
    written = read("p.csv")
    weights = written[[f"weight {name}" for name in NAMES]].to_numpy()
    assert weights.min() >= 0 and weights.sum(1) == pytest.approx(1) and not weights[:100, 0].any()
    assert written.prediction.to_numpy() == pytest.approx((rows[NAMES] * weights).sum(axis=1) + written.bias)
    assert result["mean_loss"] == pytest.approx(((written.prediction - rows.y) ** 2).mean())
    plain = rows[NAMES].mean(axis=1)
    losses = [((rows[name].fillna(plain) - rows.y) ** 2).mean() for name in NAMES]
    assert result["forecaster_losses"] == pytest.approx(losses)
    assert result["baselines"]["plain_mean"] == pytest.approx(((plain - rows.y) ** 2).mean())
    assert result["regret_to_best_forecaster"] == pytest.approx(300 * (result["mean_loss"] - min(losses)))
    assert result["windows"][1]["mean_weights"] == pytest.approx(weights[100:200].mean(0))
    assert (result["forecasters"], result["forecaster_rounds"]) == (NAMES, [200, 300, 300])


@pytest.mark.parametrize("loss", ["squared", "absolute"])
def test_it_follows_a_change_of_leader(loss):
    noise = np.random.default_rng(0).normal(size=(2, 2000))
    sizes = np.repeat([[0.1, 3], [3, 0.1]], 1000, axis=1)
    first, second = noise * sizes
    result = regretta.combine({"y": np.zeros(2000), "a": first, "b": second}, "y", convex=True, loss=loss)
    assert result.weights[500:1000, 0].mean() > 0.95 and result.weights[1050:, 1].mean() > 0.95
    assert result.mean_loss < 0.2 * result.best_fixed.mean_loss and result.certificate.value < 0


def test_a_common_bias_is_corrected_unless_it_must_be_convex():
    rows = forecasts(500)
    rows[NAMES] -= 20
    corrected, convex = regretta.combine(rows, "y"), regretta.combine(rows, "y", convex=True)
    assert corrected.metrics.rmse < 1.6 and 18 < corrected.next_bias < 21
    assert convex.metrics.rmse > 15 and not convex.biases.any()
    assert np.all(
        (rows[NAMES].min(axis=1) <= convex.predictions) & (convex.predictions <= rows[NAMES].max(axis=1))
    )


@pytest.mark.parametrize("level", [0.1, 0.9])
def test_a_quantile_is_exceeded_as_often_as_it_should_be(level):
    rows = forecasts(2000)
    predictions = regretta.combine(rows, "y", quantile=level).predictions
    assert (rows.y <= predictions).mean() == pytest.approx(level, abs=0.03)


@pytest.mark.parametrize("scale", [2.0**-100, 2.0**100])
def test_the_unit_does_not_matter(scale):
    rows = forecasts(200).drop(columns="date")
    plain, scaled = (regretta.combine(rows * factor, "y", interval=0.9) for factor in (1, scale))
    for name in ["predictions", "lower", "upper"]:
        assert np.array_equal(plain[name] * scale, scaled[name])


def test_a_count_is_not_predicted_negative():
    counts = np.tile([0.0, 0, 0, 40, 0], 40)
    result = regretta.combine({"y": counts, "a": np.tile([9.0, 9, 0, 60, 0], 40)}, "y", interval=0.8)
    assert result.predictions.min() == 0 == result.lower[30:].min()


@pytest.mark.parametrize("names", [NAMES, NAMES[:2]])
def test_a_forecast_in_the_wrong_unit_is_set_aside_and_named(names):
    rows = forecasts(300)[["y", *names]]
    clean = combine(rows)
    rows.loc[200:204, "sharp"] *= 1000
    assert 'line 202, column 2 ("sharp")' in warnings_of(rows)
    result = combine(rows)
    assert result["mean_loss"] < 1.5 * clean["mean_loss"] and result["windows"][0]["incidents"]


def test_the_only_forecaster_that_is_right_is_never_set_aside():
    targets = np.random.default_rng(0).normal(50, 10, 300)
    with pytest.warns(UserWarning, match='errors of column "b"'):
        result = regretta.combine(
            {"y": targets, "a": targets + 1e-6, "b": 0 * targets, "c": 0 * targets}, "y"
        )
    assert np.abs(result.predictions - targets)[100:].max() < 0.01


@pytest.mark.parametrize("error", [1, 0.1, 1e-4])
def test_far_worse_forecasters_cost_little(error):
    targets, good, poor = np.random.default_rng(0).normal([[50], [0], [0]], [[10], [error], [30]], (3, 600))
    with pytest.warns(UserWarning):
        result = regretta.combine(
            {"y": targets, "a": targets + good, "b": 0 * targets, "c": targets + poor}, "y"
        )
    assert ((result.predictions - targets)[200:] ** 2).mean() < 1.3 * error**2


def test_a_wild_target_is_soon_forgotten():
    rows = forecasts(900)
    clean = regretta.combine(rows, "y").predictions
    rows.loc[300, "y"] = 1e9
    with pytest.warns(UserWarning, match="far outside the past range"):
        served = regretta.combine(rows, "y").predictions
    assert ((served - rows.y)[320:] ** 2).mean() < 2 * ((clean - rows.y)[320:] ** 2).mean()


@pytest.mark.parametrize(("flags", "first_affected"), [([], 51), (["--delay", 7], 58), (["--batch", 20], 60)])
def test_a_target_is_not_used_before_it_is_known(flags, first_affected):
    rows = forecasts(100)
    combine(rows, *flags, "--predictions", "p.csv")
    rows.loc[50, "y"] += 1
    combine(rows, *flags, "--predictions", "q.csv")
    assert np.flatnonzero(read("p.csv").prediction != read("q.csv").prediction)[0] == first_affected


def test_forecasters_join_and_leave_a_state_by_name():
    rows = forecasts(200)
    rows.loc[:99, "high"] = rows.loc[100:, "rough"] = np.nan
    whole = combine(rows)
    combine(rows[:100].drop(columns="high"), "--state", "s")
    later = rows[100:][["high", "y", "sharp"]].rename(columns=str.upper)
    assert '"HIGH" is new' in warnings_of(later, "--state", "s")
    result = combine(later[:0], "--state", "s")
    assert result["forecasters"] == ["sharp", "rough", "HIGH"] and result["next_weights"][1] == 0
    for key in ["mean_loss", "next_weights", "regret"]:
        assert result[key] == pytest.approx(whole[key])


def test_a_state_keeps_its_settings_but_may_drop_a_forecaster():
    rows = forecasts(60)
    combine(rows[:30], "--quantile", 0.8, "--interval", 0.9, "--state", "s")
    later = write("later.csv", rows[30:])
    for flags in [["--convex"], ["--loss", "absolute"], ["--interval", 0.5]]:
        assert "conflicts with the state" in refusal("combine", later, "--state", "s", *flags)
    result = run("combine", later, "--state", "s", "--drop", "rough")
    assert (result["forecaster_rounds"], result["settings"]["quantile"]) == ([60, 30, 60], 0.8)


def test_a_service_takes_newcomers_and_refuses_what_is_no_forecast():
    good = [
        {"id": 1, "ask": {"a": 1, "b": 3, "time": "2024-01-01"}},
        {"id": 2, "ask": {"c": 7, "a": None}},
        {"id": 2, "tell": 7},
        {"id": 1, "tell": 2},
    ]
    wrong = [
        {"id": 3, "ask": ask} for ask in [{}, {"a": None}, {"a": "many"}, {"a": 1, "d": "x"}, {"a": 1e99}]
    ]
    clean = serve([*good, {"report": True}], "combine", "--interval", 0.9, "--state", "clean")
    assert (
        clean[0] == {"id": 1, "prediction": pytest.approx(2), "lower": None, "upper": None}
        and clean[1]["prediction"] == 7
    )
    assert (clean[-1]["forecasters"], clean[-1]["mean_loss"]) == (["a", "b", "c"], pytest.approx(0))
    answers = serve(good + wrong, "combine", "--interval", 0.9, "--state", "tried")
    assert all("error" in answer for answer in answers[4:])
    assert Path("tried").read_bytes() == Path("clean").read_bytes()


def test_the_last_rows_without_a_target_are_predicted():
    rows = forecasts(60)
    combine(rows, "--interval", 0.9, "--predictions", "p.csv")
    rows.loc[59, "y"] = np.nan
    (upcoming,) = combine(rows, "--interval", 0.9)["upcoming"]
    served = read("p.csv").iloc[-1]
    assert upcoming == {**served[["line", "prediction", "lower", "upper"]], "time": rows.date[59]}
    rows.loc[10, "y"] = rows.loc[20, NAMES] = np.nan
    result = combine(rows)
    assert (result["rounds"], result["skipped_rows"], len(result["upcoming"])) == (57, 3, 1)


def test_columns_that_are_no_forecasts_are_named():
    rows = forecasts(50)
    assert warnings_of(rows) == ""
    assert '"region" begins with a text' in warnings_of(rows.assign(region="north"))
    assert 'column "store"' in warnings_of(rows.assign(store=4711))
    assert combine(rows.assign(store=4711), "--drop", "store")["forecasters"] == NAMES


@pytest.mark.parametrize(
    ("text", "flags", "words"),
    [
        ("y,a\n1,2\n1,-\n", [], 'line 3, column 2 ("a"): "-" is not a number; pass --missing'),
        ("y,a,b\n1,2,-\n1,2,3\n", [], 'line 2, column 3 ("b")'),
        ("y,a\n1,2\nlots,2\n", [], 'line 3, column 1 ("y")'),
        ("y,a\n1,1e200\n", [], "line 2, column 2"),
        ("y\n1\n", [], "no column of forecasts"),
        ("y,a\n1,\n,2\n", [], "no usable row"),
        ("date,y,a\n2024-01-03,1,2\n2024-01-02,1,2\n2024-01-01,1,2\n", [], "newest first"),
        ("y,a\n1,2\n", ["--drop", "b"], 'no column "b"'),
        ("y,a\n1,2\n", ["--interval", 90], "between 0 and 1"),
        ("y,a\n1,2\n", ["--loss", "squared", "--quantile", 0.5], "--loss quantile"),
        (
            "y," + ",".join(f"f{index}" for index in range(1001)) + "\n" + "1," * 1001 + "1\n",
            [],
            "limit of 1000",
        ),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_bad_input_is_refused_with_its_cause(text, flags, words):
    assert words in refusal("combine", write("rows.csv", text), "--target", "y", *flags)


def test_python_gives_the_command_s_result_and_names_stay_text():
    rows = forecasts(300).rename(columns={"sharp": "<b>=sharp"})
    printed = combine(rows, "--interval", 0.9, "--report", "r.html")
    result = regretta.combine(rows.assign(date=pd.to_datetime(rows.date)), "y", interval=0.9)
    for key in ["mean_loss", "next_weights", "certificate", "interval"]:
        assert json.dumps(result.to_dict()[key]) == json.dumps(printed[key])
    assert result.weights.shape == (300, 3) and len(result.figures()) == 4
    assert "<b>=sharp" not in Path("r.html").read_text()


@pytest.mark.parametrize("filler", [-9999, 1e9])
def test_a_majority_of_fill_in_values_does_not_outvote_the_others(filler):
    rows = forecasts(300).assign(**{f"copy{index}": lambda rows: rows.rough + 1 for index in range(3)})
    clean = combine(rows)["mean_loss"]
    rows.loc[[100, 101, 250], ["rough", "copy0", "copy1", "copy2"]] = filler
    result = combine(rows)
    assert result["mean_loss"] < 1.1 * clean and '"sharp"' not in " ".join(result["attention"])
    assert '"copy0"' in " ".join(result["attention"])


@pytest.mark.parametrize("key", ["unique_id", "storeId", "Shop No", "series"])
def test_a_key_is_never_a_forecaster(key):
    rows = pd.concat([forecasts(60).assign(**{key: number}) for number in (1, 2, 3)])
    result = combine(rows.sort_values("date", kind="stable"))
    assert result["forecasters"] == NAMES and key in " ".join(result["attention"])


def test_a_forecaster_may_be_named_like_a_key():
    rows = forecasts(60).rename(columns={"sharp": "store", "rough": "grid"}).round()
    assert combine(rows)["forecasters"] == ["store", "grid", "high"]


def test_rows_past_the_limit_on_upcoming_need_attention():
    rows = pd.DataFrame({"y": [1.0, 2.0] + [np.nan] * 10_007, "a": 1.5})
    result = combine(rows)
    assert (len(result["upcoming"]), result["upcoming"][0]["line"]) == (10_000, 4)
    assert any("7 rows" in finding and "not predicted" in finding for finding in result["attention"])


def test_many_rows_without_a_target_need_attention_unless_they_are_the_last():
    rows = forecasts(200)
    assert combine(rows.assign(y=rows.y[:100]))["attention"] == []
    assert "99 of 200 rows lack a target" in " ".join(combine(rows.assign(y=rows.y[::2]))["attention"])


def test_a_quantile_that_is_off_its_level_needs_attention():
    rows = forecasts(400)
    rows[NAMES] -= 20
    assert "were above the 0.9 quantile" in " ".join(
        combine(rows, "--quantile", 0.9, "--convex")["attention"]
    )
    assert combine(rows, "--quantile", 0.9)["attention"] == []


def test_healthy_forecasts_seldom_need_attention():
    def needs_attention(seed):
        random = np.random.default_rng(seed)
        rounds, count = random.choice([120, 400, 1500]), random.integers(2, 9)
        truth = 100 + 20 * np.sin(np.arange(rounds) / 9)
        sizes = random.uniform(1, 1 + seed % 3, count)
        rows = pd.DataFrame(truth[:, None] + sizes * random.standard_t(8, (rounds, count))).add_prefix("f")
        settings = [{}, {"interval": 0.9}, {"quantile": 0.9}, {"interval": 0.8, "delay": 5}][seed % 4]
        return bool(
            regretta.combine(rows.assign(y=truth + random.normal(size=rounds)), "y", **settings).attention
        )

    assert sum(map(needs_attention, range(100))) <= 2


@pytest.mark.parametrize("loss", [["--loss", "absolute"], ["--quantile", 0.9]])
def test_the_best_mix_of_many_rows_is_exact_and_pooling_them_costs_little(loss):
    random = np.random.default_rng(0)
    rows = pd.DataFrame(random.normal(np.arange(20) / 10, 1 + np.arange(20) / 5, (30_000, 20)).round(2))
    rows = rows.add_prefix("f").assign(y=0.0)
    whole = combine(rows[:24_000], *loss, "--state", "s")
    assert whole["best_fixed"]["gap"] < 1e-8 * 24_000 * whole["best_fixed"]["mean_loss"]
    pooled = combine(rows[24_000:], "--state", "s")
    least = pooled["mean_loss"] - pooled["certificate"]["value"] / 30_000
    errors = rows.drop(columns="y").to_numpy() @ pooled["best_fixed"]["weights"]
    reached = np.abs(errors).mean() if "absolute" in loss else (((errors > 0) - 0.9) * errors).mean()
    assert pooled["regret"] is None and 0.9999 * reached < least <= reached
