"""What `learn` prints is true, and its attention can be trusted.

`REGRETTA_ORACLE_RUNS` sets how many runs the oracle checks, and `REGRETTA_ORACLE_SEED` the first seed.
"""

import json
import os
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from conftest import call, read, refusal, run, write
from learn_oracle import refutations

RUNS = int(os.environ.get("REGRETTA_ORACLE_RUNS", 120))
FIRST_SEED = int(os.environ.get("REGRETTA_ORACLE_SEED", 0))
CYCLES = {
    "hour =": "hour",
    "weekday =": "weekday",
    "weekend": "weekend hour",
    "yearly": "season",
    "month =": "month",
}
LOSSES = ["squared", "logistic", "poisson", "huber", "quantile", "multiclass"]


def learn(frame, *flags, code=0):
    return run("learn", write("rows.csv", pd.DataFrame(frame)), "--target", "y", *flags, code=code)


def summary(frame, *flags):
    done = call("learn", write("rows.csv", pd.DataFrame(frame)), "--target", "y", *flags, "--details")
    assert done.returncode == 0, done.stderr
    return done.stdout


def targets(random, loss, signal, classes=3):
    rows = len(signal)
    if loss == "logistic":
        return 1.0 * (signal > random.logistic(size=rows))
    if loss == "poisson":
        return 1.0 * random.poisson(np.exp(1 + signal.clip(-6, 6) / 2))
    if loss == "multiclass":
        scores = signal[:, None] * np.linspace(-1, 1, classes) + random.gumbel(size=(rows, classes))
        return 1.0 * np.unique(scores.argmax(1), return_inverse=True)[1]
    return (random.choice([0, 100]) + 3 * signal + random.normal(size=rows)).round(3)


def as_csv(name, columns, rows):
    cells = [np.where(values != values, "", values.astype(str))[rows] for values in columns.values()]
    return write(name, "\n".join(map(",".join, [columns, *zip(*cells, strict=True)])) + "\n")


def generated_run(seed):
    """The flags, the summary, and the oracle's other arguments."""
    random = np.random.default_rng(seed)

    def chance(probability):
        return random.random() < probability

    loss = str(random.choice(["squared", *LOSSES]))
    has_dates = loss != "multiclass" and chance(0.3)
    rows = int(random.integers(100, 260) if has_dates else random.integers(12, 100))
    columns = {"x": (random.normal(size=rows) * random.choice([0.1, 1, 30])).round(3)}
    signal = (
        columns["x"] / columns["x"].std() * random.choice([0, 1, 2])
        + chance(0.3) * random.normal(0, 0.4, rows).cumsum()
    )
    flags, crossed = ["--target", "y", "--loss", f"{loss}:2" if loss == "huber" else loss], ()
    parameter = random.choice([0.1, 0.5, 0.9]) if loss == "quantile" else 2
    flags += ["--quantile", parameter] * (loss == "quantile")
    if chance(0.3):
        columns["x"][1:][random.random(rows - 1) < 0.1] = np.nan
    if chance(0.4):
        columns["kind"] = random.choice(["a", "b", "c", ""], rows)
        signal = signal + 2 * (columns["kind"] == "a")
        crossed = ("x", "kind") * chance(0.4)
        flags += ["--cross", "x:kind"] * bool(crossed)
    if has_dates:
        step, period = [(6, 24), (24, 168), (120, 8766)][random.integers(3)]
        hours = step * np.arange(rows)
        columns["date"] = np.datetime64("2021-03-01T00:00:00") + hours.astype("timedelta64[h]")
        signal = signal + 4 * np.sin(2 * np.pi * hours / period)
        flags += ["--no-calendar"] * chance(0.1)
    y = targets(random, loss, signal, random.choice([2, 3, 12]))
    others, weights = {"y": y}, np.ones(rows)
    if loss == "multiclass":
        flags += ["--classes", ",".join(map(str, np.unique(y)))] * (chance(0.3) and any(y > 0))
    else:
        penalty = ["--ridge", random.choice([0.001, 0.1, 1])] * chance(0.25) + [
            "--radius",
            random.choice([0.5, 5]),
        ] * chance(0.2)
        flags += penalty + ["--learner", "ogd"] * (bool(penalty) and chance(0.3))
        if chance(0.2):
            others["old"] = (np.full(rows, y.mean()) if chance(0.5) else (y + y.mean()) / 2).round(
                3
            ) * 0.98 + 0.01
            flags += ["--served", "old"]
    if chance(0.2):
        weights = others["w"] = np.append(1, random.choice([0, 0.5, 1, 4], rows - 1))
        flags += ["--weight", "w"]
    flags += ["--learner", "newton"] * ("ogd" not in flags and chance(0.2)) + ["--no-hindsight"] * chance(0.2)
    flags += [random.choice(["--delay", "--batch"]), random.integers(2, 8)] * chance(0.25) + [
        "--window",
        20,
    ] * chance(0.2)
    cut = int(random.integers(1, rows)) * chance(0.3)
    Path("state").unlink(missing_ok=True)
    state = ["--state", "state"] * (cut > 0)
    for part in [slice(cut)] * (cut > 0) + [slice(cut, rows)]:
        done = call(
            "learn", as_csv(f"rows-{part.stop}.csv", columns | others, part), *flags, *state, "--details"
        )
        assert done.returncode == 0, (seed, done.stderr)
    cycles = set()
    if has_dates:
        names = " ".join(run("learn", as_csv("all.csv", columns | others, slice(rows)), *flags)["weights"])
        cycles = {cycle for word, cycle in CYCLES.items() if f"date: {word}" in names}
    return flags + state, done.stdout, (columns, y, weights, crossed, parameter, cycles)


def test_the_oracle_finds_no_false_sentence():
    distances, sentences = [], ""
    for seed in range(FIRST_SEED, FIRST_SEED + RUNS):
        flags, printed, rest = generated_run(seed)
        false, distance = refutations(printed, *rest)
        assert not false, f"seed {seed}, {' '.join(map(str, flags))}: {false}\n{printed}"
        distances += [distance] * (distance is not None)
        sentences += " ".join(printed.split("\n\n")[0].split())
    # A search that fell short of the solver's own model could refute nothing.
    assert np.mean(np.array(distances) < 0.01) > 0.9
    for words in [
        "beat every",
        "saved at most",
        "pays the ridge",
        "norm at most",
        "only from round",
        "softmax",
    ]:
        assert words in sentences


def seasons(rows=1095):
    days = np.datetime64("2021-01-01") + np.arange(rows)
    return days, 20 + 10 * np.sin(2 * np.pi * np.arange(rows) / 365.25) + np.random.default_rng(0).normal(
        0, 2, rows
    )


def line(rows=1000):
    random = np.random.default_rng(0)
    x = random.normal(size=rows)
    return {"x": x, "old": np.full(rows, 100.0), "y": 100 + 20 * x + random.normal(size=rows)}


@pytest.mark.parametrize(
    "flags", ["--drop old --ridge 0.1", "--served old --ridge 1", "--drop old --radius 50", ""]
)
def test_a_sentence_is_refuted_without_the_words_that_restrict_its_models(flags):
    if flags:
        frame, cycles = line(), ()
        columns = {"x": frame["x"]}
    else:
        frame, cycles = dict(zip(["date", "y"], seasons(), strict=True)), ["season"]
        columns = {"date": frame["date"]}
    printed = summary(frame, *flags.split())
    rest = (columns, frame["y"], np.ones(len(frame["y"])), (), None, cycles)
    assert refutations(printed, *rest)[0] == []
    headline, table = printed.split("\n\n", 1)
    bare = re.sub(r" that (pays|has) .*?(, by| would)", r"\2", " ".join(headline.split()))
    assert {"beat every", "saved at most"} & set(refutations(f"{bare}\n\n{table}", *rest)[0])


def test_a_late_calendar_is_named_in_each_comparator_that_lacks_it():
    result = learn(dict(zip(["date", "y"], seasons(), strict=True)), "--window", 500)
    late = 'the season of "date" only from round'
    assert late in result["certificate"]["comparator"] and late in result["best_fixed"]["comparator"]
    assert [late in window["certificate"]["comparator"] for window in result["windows"]] == [
        True,
        False,
        False,
    ]


@pytest.mark.parametrize("flags", [[], ["--delay", 300]])
def test_new_classes_do_not_make_noise_look_predictable(flags):
    frame = {"x": 1, "y": [f"k{label}" for label in np.random.default_rng(0).integers(0, 100, 400)]}
    result = learn(frame, "--loss", "multiclass", *flags)
    assert result["mean_loss"] > np.log(100) and result["certificate"]["value"] > 100


def test_a_served_model_that_the_own_one_beats_needs_attention():
    frame = line()
    result = learn(frame, "--served", "old")
    assert result["own"]["mean_loss"] == pytest.approx(learn(frame, "--drop", "old")["mean_loss"])
    assert any("regretta's own model beat" in finding for finding in result["attention"])
    assert learn(frame | {"old": 100 + 20 * frame["x"]}, "--served", "old")["attention"] == []


def test_a_served_loss_that_rises_needs_attention():
    frame = line(3000)
    frame["old"] = 100 + 20 * frame["x"]
    frame["y"][2000:] += np.random.default_rng(1).normal(0, 3, 1000)
    assert any("loss" in finding for finding in learn(frame, "--served", "old", "--window", 500)["attention"])


def test_a_quantile_has_quantiles_for_baselines():
    y = np.random.default_rng(0).normal(100, 10, 1000)
    result = learn({"x": y[::-1], "y": y}, "--quantile", 0.95)
    errors = y - [np.quantile(y[:row], 0.95) if row else 0 for row in range(1000)]
    assert result["best_baseline"]["name"] == "the running quantile" and result["attention"] == []
    assert result["best_baseline"]["mean_loss"] == pytest.approx(
        np.mean(errors * (0.95 - (errors < 0))), rel=0.02
    )
    assert "running mean" not in summary({"x": y[::-1], "y": y}, "--quantile", 0.95)


def test_a_quantile_follows_its_level_and_one_that_does_not_needs_attention():
    random = np.random.default_rng(0)
    sizes = np.repeat(random.lognormal(0, 2, 60), 100)
    uneven = {"x": random.normal(size=6000), "y": sizes * random.lognormal(0, 0.5, 6000)}
    assert learn(uneven, "--quantile", 0.8, "--no-hindsight")["metrics"]["covered"] == pytest.approx(
        0.8, abs=0.02
    )
    days = np.arange(365)
    growth = {"day": days, "y": 100 * np.exp(days / 100) * random.lognormal(0, 0.01, 365)}
    assert learn(growth, "--quantile", 0.9, "--delay", 30)["metrics"]["covered"] > 0.5
    lagging = learn(growth, "--quantile", 0.9, "--delay", 30, "--learner", "newton")
    assert any("above the 0.9 quantile" in finding for finding in lagging["attention"])


def test_intervals_that_are_off_their_level_need_attention():
    y = np.exp(np.arange(400) / 15)
    result = learn({"x": np.ones(400), "y": y}, "--interval", 0.9, "--delay", 60)
    assert any("90% intervals" in finding for finding in result["attention"])


def test_blank_targets_need_attention_and_a_limit_that_checked_nothing_is_not_met():
    frame = pd.DataFrame(line(2000)).drop(columns="old")
    frame.loc[200:, "y"] = np.nan
    assert any("1800" in finding for finding in learn(frame)["attention"])
    assert learn(frame[:200], "--state", "s", "--max-loss", 1000)["limit_met"]
    night = learn(frame[200:224], "--state", "s", "--max-loss", 1000, code=3)
    assert night["limit_met"] is None and "--max-loss was not checked" in night["attention"][0]


@pytest.mark.parametrize("place", [0, 2])
@pytest.mark.parametrize("flags", ["--loss poisson --learner newton", "--loss poisson", "--loss squared"])
def test_a_huge_target_among_the_first_is_forgotten(flags, place):
    random = np.random.default_rng(0)
    x = random.normal(size=1500)
    y = random.poisson(np.exp(1 + x / 3))

    def later_loss():
        learn({"x": x, "y": y}, *flags.split(), "--no-hindsight", "--predictions", "p.csv")
        return read("p.csv").loss[200:].mean()

    clean = later_loss()
    y[place] = 10_000 if place == 0 else 500
    assert later_loss() < 1.05 * clean


def test_a_stray_key_is_not_demanded_later():
    requests = [{"id": 1, "ask": {"x": 1}}, {"id": 1, "tell": 2}, {"id": 2, "ask": {"x": 1, "debug": 2}}]
    lines = "".join(json.dumps(request) + "\n" for request in requests)
    assert call("serve", "learn", "--state", "s", stdin=lines).returncode == 0
    assert run("predict", write("new.csv", "x\n1\n"), "--state", "s")["predictions"] == [2]
    assert 'no column "x"' in refusal("predict", write("new.csv", "z\n1\n"), "--state", "s")


def test_a_new_key_in_each_request_does_not_lengthen_the_later_rows():
    def size(keys):
        lines = "".join(
            json.dumps({"id": key, "ask": {"x": key, f"k{key}": 3}}) + "\n" for key in range(keys)
        )
        assert call("serve", "learn", "--state", f"s{keys}", stdin=lines).returncode == 0
        return Path(f"s{keys}").stat().st_size

    assert size(400) < 4.4 * size(100)


def test_long_ids_and_declared_categories_are_categories():
    random = np.random.default_rng(0)
    kinds = random.integers(0, 4, 600)
    y = np.array([0, 20, 5, 30])[kinds] + random.normal(size=600)
    assert learn({"k": 2**60 + kinds, "y": y}, "--categorical", "k")["best_fixed"]["mean_loss"] < 1.2
    assert len(learn({"x": y, "y": 2**60 + kinds}, "--loss", "multiclass", "--no-hindsight")["classes"]) == 4
    pd.DataFrame({"k": pd.Categorical(kinds), "y": y}).to_parquet("rows.parquet")
    assert run("learn", "rows.parquet", "--target", "y")["best_fixed"]["mean_loss"] < 1.2


def test_healthy_streams_seldom_need_attention():
    runs, alarms = max(RUNS // 8, 150), []
    for seed in range(runs):
        random, loss = np.random.default_rng(seed), LOSSES[seed % 6]
        rows, width = int(random.choice([100, 400, 1200, 2500])), int(random.choice([1, 3, 10]))
        X = random.normal(size=(rows, width))
        columns = {f"x{column}": X[:, column].round(3) for column in range(width)}
        columns["y"] = targets(random, loss, random.choice([0, 1]) * X.sum(1) / np.sqrt(width))
        flags = ["--quantile", random.choice([0.5, 0.9])] * (loss == "quantile")
        flags += ["--interval", 0.9] * (loss == "squared") + ["--delay", 5] * (seed % 5 == 0)
        path = as_csv("rows.csv", columns, slice(rows))
        found = run("learn", path, "--target", "y", "--loss", loss, "--no-hindsight", *flags)["attention"]
        alarms += [(seed, loss, rows, width, found)] * bool(found)
    assert len(alarms) <= 0.02 * runs, alarms
