"""The losses of `learn` beyond squared and logistic, row weights, and derived features."""

import numpy as np
import pandas as pd
import pytest
from conftest import read, refusal, run, stream, write
from sklearn import linear_model, metrics

import regretta
import regretta.river
import regretta.sklearn

ROWS = 1500


def design(frame):
    values = frame[["a", "b", "c"]]
    return (values - values.mean()) / values.std()


def assert_solved(result, least):
    assert result["best_fixed"]["mean_loss"] == pytest.approx(least, rel=1e-4)
    assert result["regret"] <= result["certificate"]["value"]


def test_a_quantile_covers_its_share_and_its_best_model_is_that_of_a_linear_programme():
    frame = stream(ROWS).drop(columns="label")
    result = run(
        "learn", write("rows.csv", frame), "--target", "y", "--quantile", 0.9, "--predictions", "p.csv"
    )
    served = read("p.csv").prediction
    assert (frame.y <= served).mean() == pytest.approx(0.9, abs=0.025)
    assert result["mean_loss"] == pytest.approx(metrics.mean_pinball_loss(frame.y, served, alpha=0.9))
    best = linear_model.QuantileRegressor(quantile=0.9, alpha=0).fit(design(frame), frame.y)
    assert_solved(result, metrics.mean_pinball_loss(frame.y, best.predict(design(frame)), alpha=0.9))


def test_counts_get_a_log_linear_model():
    frame = stream(ROWS).drop(columns="label")
    frame["y"] = np.random.default_rng(1).poisson(np.exp(1 + 0.5 * design(frame).a))
    model = regretta.sklearn.Regressor(loss="poisson", learner="newton").fit(design(frame), frame.y)
    assert [model.intercept_, *model.coef_] == pytest.approx([1, 0.5, 0, 0], abs=0.05)
    frame.loc[7, "y"] = -1
    assert "line 9" in refusal("learn", write("rows.csv", frame), "--target", "y", "--loss", "poisson")


def test_classes_get_a_softmax_in_every_front_end():
    frame = stream(ROWS).drop(columns="label")
    scores = 2 * design(frame).to_numpy() + np.random.default_rng(1).gumbel(size=(ROWS, 3))
    frame["y"] = np.array(["red", "green", "blue"])[scores.argmax(1)]
    result = run("learn", write("rows.csv", frame), "--target", "y", "--loss", "multiclass", "--state", "s")
    best = linear_model.LogisticRegression(C=1e9, tol=1e-8).fit(design(frame), frame.y)
    assert_solved(result, metrics.log_loss(frame.y, best.predict_proba(design(frame))))
    assert result["mean_loss"] < 1.08 * result["best_fixed"]["mean_loss"]
    X = frame.drop(columns="y")[:20]
    predicted = run("predict", write("new.csv", X), "--state", "s")["predictions"]
    assert regretta.sklearn.Classifier.load("s").predict(X).tolist() == predicted
    assert regretta.river.Classifier.load("s").predict_many(X).tolist() == predicted


def test_weights_count_in_the_loss_the_comparator_and_every_estimator():
    frame = stream(300).drop(columns="label").assign(w=np.arange(300) % 4)
    result = run(
        "learn", write("rows.csv", frame), "--target", "y", "--weight", "w", "--predictions", "p.csv"
    )
    assert result["mean_loss"] == pytest.approx(np.average(read("p.csv").loss, weights=frame.w))
    best = linear_model.LinearRegression().fit(design(frame), frame.y, frame.w).predict(design(frame))
    assert_solved(result, np.average((best - frame.y) ** 2, weights=frame.w))
    X, many = frame[["a", "b", "c"]], regretta.river.Regressor()
    many.learn_many(X, frame.y, frame.w)
    assert (
        many.mean_loss
        == regretta.sklearn.Regressor().fit(X, frame.y, frame.w).mean_loss_
        == result["mean_loss"]
    )


def test_crosses_words_and_calendars_each_find_their_signal_in_every_front_end():
    random = np.random.default_rng(0)
    time = pd.date_range("2024-01-01", periods=3000, freq="h")
    X = pd.DataFrame(
        {
            "time": time,
            "shop": random.choice(["east", "west"], 3000),
            "price": random.normal(size=3000),
            "note": [" ".join(random.choice(["Sale!", "sale", "new", "old", "item"], 2)) for _ in time],
        }
    )
    y = 3 * X.price * np.where(X.shop == "east", 1, -1) + 6 * X.note.str.contains("ale") + 6 * (time.hour % 2)
    recipe = {"cross": ["shop:price"], "text": ["note"]}
    result = regretta.learn(X.assign(y=y), "y", **recipe)
    assert np.mean((result.predictions - y)[-500:] ** 2) < 0.5 and result.weights["note has sale"] > 5
    for lacking in [{"cross": []}, {"no_calendar": True}]:
        plain = regretta.learn(X.assign(y=y), "y", **{**recipe, **lacking})
        assert plain.best_fixed.mean_loss > 8
    one_by_one = regretta.river.Regressor(**recipe)
    one_by_one.learn_many(X, y)
    assert regretta.sklearn.Regressor(**recipe).fit(X, y).mean_loss_ == result.mean_loss
    assert one_by_one.mean_loss == pytest.approx(result.mean_loss, rel=0.01)
