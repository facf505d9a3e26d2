"""`learn --learner trees` through every front end."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from conftest import call, read, refusal, run, write
from sklearn.multiclass import OneVsRestClassifier

import regretta
import regretta.river
import regretta.sklearn

TREES = ["--target", "y", "--learner", "trees"]


def curved(rows, seed=0):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(random.uniform(-1, 1, (rows, 2)).round(3), columns=["a", "b"])
    frame["shop"] = random.choice(["north", "south", "east"], rows)
    signal = 4 * frame.a**2 + 3 * frame.b * np.where(frame.shop == "north", 1, -0.5)
    return frame.assign(y=(signal + random.normal(0, 0.3, rows)).round(3))


def test_trees_beat_every_line_and_say_what_they_are_compared_with():
    path = write("rows.csv", curved(800))
    result = run("learn", path, *TREES, "--interval", 0.9)
    linear = run("learn", path, "--target", "y", "--interval", 0.9)
    assert result["mean_loss"] < 0.35 * linear["mean_loss"]
    assert result["best_fixed"]["mean_loss"] == pytest.approx(linear["best_fixed"]["mean_loss"])
    assert result["regret"] <= result["certificate"]["value"] < 0
    assert result["weights"] == linear["weights"]
    assert result["tree_share"] > 0.9 and "tree_share" not in linear
    assert result["interval"]["coverage"] == pytest.approx(0.9, abs=0.04)
    assert result["interval"]["mean_width"] < 0.7 * linear["interval"]["mean_width"]
    summary = " ".join(call("learn", path, *TREES).stdout.split())
    assert "The certificate is against the best fixed linear model, not against other trees." in summary


@pytest.mark.parametrize("timing", [[], ["--delay", 20]])
def test_a_split_run_keeps_its_bits(timing):
    frame = curved(600)
    whole = run("learn", write("all.csv", frame), *TREES, *timing, "--state", "whole")
    run("learn", write("first.csv", frame[:333]), *TREES, *timing, "--state", "split")
    split = run("learn", write("second.csv", frame[333:]), *timing, "--state", "split")
    assert (split["mean_loss"], split["tree_share"]) == (whole["mean_loss"], whole["tree_share"])


def test_each_key_has_the_trees_of_its_own_run():
    parts = {"here": curved(300, 1), "there": curved(300, 2)}
    both = pd.concat([part.assign(site=site) for site, part in parts.items()]).sort_index(kind="stable")
    run("learn", write("first.csv", both[:401]), *TREES, "--by", "site", "--state", "s")
    result = run("learn", write("second.csv", both[401:]), "--state", "s")
    alone = [run("learn", write("one.csv", part), *TREES)["mean_loss"] for part in parts.values()]
    assert result["mean_loss"] == pytest.approx(np.mean(alone), rel=1e-12)


def test_every_front_end_gives_the_same_predictions():
    frame = curved(300)
    run("learn", write("rows.csv", frame), *TREES, "--predictions", "p.csv", "--state", "s")
    expected = read("p.csv").prediction.tolist()
    assert regretta.learn(frame, "y", learner="trees").predictions.tolist() == expected
    X, y = frame.drop(columns="y"), frame.y
    lines = []
    for id, (row, target) in enumerate(zip(X.to_dict("records"), y, strict=True)):
        lines += [json.dumps({"id": id, "ask": row}), json.dumps({"id": id, "tell": target})]
    answers = call("serve", "learn", "--learner", "trees", stdin="\n".join(lines) + "\n").stdout.splitlines()
    assert [json.loads(answer)["prediction"] for answer in answers[:600:2]] == expected
    river, served = regretta.river.Regressor("trees"), []
    for row, target in zip(X.to_dict("records"), y, strict=True):
        served.append(river.predict_one(row))
        river.learn_one(row, target)
    assert served == pytest.approx(expected, abs=1e-6)
    model = pickle.loads(pickle.dumps(regretta.sklearn.Regressor(learner="trees").fit(X[:200], y[:200])))
    later = run("predict", write("new.csv", X[:20]), "--state", "s")["predictions"]
    assert model.partial_fit(X[200:], y[200:]).predict(X[:20]).tolist() == later


def test_a_matrix_of_numbers_is_predicted_by_the_trees_too():
    frame = curved(900)
    X, y = frame[["a", "b"]].to_numpy(), frame.a.to_numpy() ** 2
    assert regretta.sklearn.Regressor(learner="trees").fit(X[:600], y[:600]).score(X[600:], y[600:]) > 0.95
    rings = np.digitize(y, [0.1, 0.5])
    with pytest.raises(ValueError, match="OneVsRestClassifier"):
        regretta.sklearn.Classifier(learner="trees").fit(X, rings)
    model = OneVsRestClassifier(regretta.sklearn.Classifier(learner="trees")).fit(X[:600], rings[:600])
    assert model.score(X[600:], rings[600:]) > 0.9


@pytest.mark.parametrize("is_number", [False, True])
def test_trees_know_the_hour_of_a_time(is_number):
    """The hour has no effect of its own, so only the trees can find it."""
    random = np.random.default_rng(0)
    time = pd.Timestamp("2024-01-01") + pd.to_timedelta(np.sort(random.choice(20_000, 1200, False)), "h")
    heat = random.uniform(-1, 1, len(time))
    y = heat * np.where(time.hour < 9, 4, 0) + random.normal(0, 0.3, len(time))
    stamps = (time - pd.Timestamp(0)) // pd.Timedelta("1s") if is_number else time
    path = write("rows.csv", pd.DataFrame({"timestamp": stamps, "heat": heat, "y": y}))
    assert (
        run("learn", path, *TREES)["mean_loss"]
        < 0.4 * run("learn", path, *TREES, "--no-calendar")["mean_loss"]
    )


def test_what_trees_cannot_do_is_refused():
    path = write("rows.csv", curved(20))
    assert "no ridge" in refusal("learn", path, *TREES, "--ridge", 1)
    assert "classes" in refusal(
        "learn", path, "--target", "shop", "--learner", "trees", "--loss", "multiclass"
    )
