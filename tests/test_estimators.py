"""`regretta.sklearn` and `regretta.river`."""

import datetime
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
import river.checks
import river.evaluate
import river.metrics
from conftest import read, refusal, run, stream, write
from scipy import sparse
from sklearn.datasets import dump_svmlight_file, load_svmlight_file
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.utils.estimator_checks import check_estimator

import regretta.river
import regretta.sklearn

FEATURES = ["a", "b", "c"]
both = pytest.mark.parametrize("kind, target", [("Regressor", "y"), ("Classifier", "label")])


@both
@pytest.mark.filterwarnings("ignore")
def test_the_libraries_own_checks_pass(kind, target):
    results = check_estimator(getattr(regretta.sklearn, kind)(), on_fail=None)
    failed = {result["check_name"] for result in results if result["status"] == "failed"}
    # These two shuffle the rows and expect the same model, which one pass cannot give.
    assert len(results) > 55
    assert failed == {f"check_sample_weight_equivalence_on_{rows}_data" for rows in ("dense", "sparse")}
    river.checks.check_estimator(getattr(regretta.river, kind)())


@both
def test_batches_rows_dicts_and_the_command_line_give_the_same_bits(kind, target):
    frame, loss = stream(200), "squared" if target == "y" else "logistic"
    X, y = frame[FEATURES], frame[target]
    expected = run(
        "learn",
        write("rows.csv", frame[[*FEATURES, target]]),
        "--target",
        target,
        "--loss",
        loss,
        "--no-hindsight",
        "--predictions",
        "p.csv",
    )
    make, one_by_one, predictions = getattr(regretta.sklearn, kind), getattr(regretta.river, kind)(), []
    for row, value in zip(X.to_dict("records"), y, strict=True):
        predictions.append(
            one_by_one.predict_one(row) if target == "y" else one_by_one.predict_proba_one(row)[True]
        )
        one_by_one.learn_one(dict(reversed(row.items())), value)
    assert predictions == read("p.csv").prediction.tolist()
    assert one_by_one.certificate().to_dict() == expected["certificate"]
    in_parts = pickle.loads(pickle.dumps(make().partial_fit(X[:20], y[:20]))).partial_fit(X[20:21], y[20:21])
    for model in (make().fit(X, y), make().fit(sparse.csc_array(X), y), in_parts.partial_fit(X[21:], y[21:])):
        assert (model.mean_loss_, model.certificate_.to_dict()) == (
            expected["mean_loss"],
            expected["certificate"],
        )
        assert model.coef_.ravel().tolist() == list(one_by_one.weights.values())


@both
def test_a_state_passes_through_every_front_end(kind, target):
    frame = stream(120)[[*FEATURES, target]]
    make = getattr(regretta.sklearn, kind)
    make().fit(frame[FEATURES][:30], frame[target][:30]).save("s", target)
    run("learn", write("rows.csv", frame[30:60]), "--state", "s")
    model = getattr(regretta.river, kind).load("s")
    for row in frame[60:90].to_dict("records"):
        model.learn_one(row, row.pop(target))
    model.save("s")
    model = make.load("s").partial_fit(frame[FEATURES][90:], frame[target][90:])
    assert model.certificate_ == make().fit(frame[FEATURES], frame[target]).certificate_


def test_a_refused_batch_changes_nothing():
    frame = stream(50)
    model = regretta.sklearn.Regressor().fit(frame[FEATURES], frame.y)
    before = pickle.dumps(model)
    for poison in (np.inf, 1e200):
        frame.loc[40, "b"] = poison
        for learn, columns in [(model.partial_fit, FEATURES), (model.fit, ["b"])]:
            with pytest.raises(ValueError):
                learn(frame[columns], frame.y)
    assert pickle.dumps(model) == before


def test_sparse_categories_in_a_pipeline_with_three_classes():
    X = np.random.default_rng(0).integers(0, 300, (6000, 2))
    pipeline = make_pipeline(OneHotEncoder(handle_unknown="ignore"), regretta.sklearn.Classifier())
    assert cross_val_score(pipeline, X, np.array(["x", "y", "z"])[X[:, 0] % 3], cv=2).min() > 0.95


def test_sparse_values_may_start_at_any_byte():
    frame = stream(100)
    X, shifted = sparse.csr_array(frame[FEATURES]), sparse.csr_array(frame[FEATURES])
    shifted.data = np.frombuffer(b" " + X.data.tobytes(), offset=1)
    first, second = (regretta.sklearn.Regressor().fit(rows, frame.y).coef_ for rows in (X, shifted))
    assert (first == second).all()


@both
def test_rows_sorted_by_target_get_a_warning(kind, target):
    frame = stream(100).sort_values(target)
    with pytest.warns(UserWarning, match="shuffle"):
        getattr(regretta.sklearn, kind)().fit(frame[FEATURES], frame[target])


def test_a_states_own_labels_are_in_scikit_learns_order():
    frame = stream(300).drop(columns="y")
    frame["label"] = np.where(frame.label, "fraud", "ok")
    run("learn", write("rows.csv", frame), "--target", "label", "--positive", "fraud", "--state", "s")
    model = regretta.sklearn.Classifier.load("s")
    assert model.classes_.tolist() == ["fraud", "ok"]
    assert (
        model.predict_proba(frame[FEATURES])[:, 0].tolist()
        == run("predict", "rows.csv", "--state", "s")["predictions"]
    )
    assert model.score(frame[FEATURES], frame.label) > 0.75


def test_a_state_from_svmlight_that_counts_from_1_fits_its_matrix():
    frame = stream(50)
    dump_svmlight_file(frame[FEATURES].to_numpy(), frame.y, "rows.svm", zero_based=False)
    run("learn", "rows.svm", "--state", "s")
    predictions = regretta.sklearn.Regressor.load("s", 3).predict(load_svmlight_file("rows.svm")[0])
    assert predictions.tolist() == run("predict", "rows.svm", "--state", "s")["predictions"]


def test_truth_values_mean_the_same_whichever_way_a_state_passes():
    frame = pd.DataFrame({"open": [True, False] * 40, "y": [5.0, 1.0] * 40})
    run("learn", write("rows.csv", frame), "--target", "y", "--state", "command")
    regretta.sklearn.Regressor().fit(frame[["open"]], frame.y).save("python", "y")
    for state in ["command", "python"]:
        expected = run("predict", "rows.csv", "--state", state)["predictions"][:2]
        assert regretta.sklearn.Regressor.load(state).predict(frame[["open"]][:2]).tolist() == expected
        assert regretta.river.Regressor.load(state).predict_one({"open": True}) == expected[0]
        assert expected == pytest.approx([5, 1], abs=0.2)


def test_river_reads_texts_and_missing_values_as_a_file_does():
    plain, written = regretta.river.Regressor(), regretta.river.Regressor()
    for row, value in enumerate(stream(100).c):
        plain.learn_one({"x": value if row % 9 else None}, value)
        written.learn_one({"x": repr(value) if row % 9 else [pd.NA, pd.NaT][row % 2]}, value)
    assert plain.weights == written.weights and list(plain.weights) == ["x"]


def test_a_sparse_index_beyond_the_limit_is_refused():
    X = sparse.csr_array(([1.0], [2**32 + 1], [0, 1]), shape=(1, 2**33))
    with pytest.raises(ValueError, match="beyond the most features"):
        regretta.sklearn.Regressor().fit(X, [1.0])


def test_threads_take_turns_on_one_estimator():
    frame = stream(2000)
    model = regretta.sklearn.Regressor()
    with ThreadPoolExecutor(4) as pool:
        for done in [pool.submit(model.partial_fit, frame[FEATURES], frame.y) for _ in range(8)]:
            done.result()
    assert model.certificate_.trivial == pytest.approx(model.mean_loss_ * 16_000)


def test_rivers_delayed_validation_and_tickets_score_what_was_served():
    frame = stream(300).drop(columns="label")
    rows = list(zip(frame[FEATURES].to_dict("records"), frame.y, strict=True))
    validated = regretta.river.Regressor()
    served = river.evaluate.progressive_val_score(rows, validated, river.metrics.MSE(), delay=8).get()
    ticketed = regretta.river.Regressor()
    tickets = []
    for row, _ in rows:
        tickets.append(ticketed.ask(row))
        if len(tickets) > 7:
            ticketed.tell(tickets[-8].id, frame.y[len(tickets) - 8])
    for ticket, target in zip(tickets[-7:], frame.y[-7:], strict=True):
        ticketed.tell(ticket.id, target)
    assert validated.mean_loss == pytest.approx(served)
    assert (
        ticketed.mean_loss
        == run("learn", write("rows.csv", frame), "--target", "y", "--delay", 7)["mean_loss"]
    )


def test_keys_come_and_go_and_a_bad_one_changes_nothing():
    model = regretta.river.Regressor()
    for day in range(200):
        row = {"size": day % 5, "colour": "red" if day % 2 else "blue", 7: None}
        model.learn_one(
            {**row, "day": datetime.date(2024, 1, 1) + datetime.timedelta(day)}, day % 5 + 10 * (day % 2)
        )
    before = pickle.dumps(model)
    assert model.predict_one({"size": 2, "colour": "red", "day": None, "new": 1e9}) == pytest.approx(
        12, abs=0.3
    )
    for row, target in [
        ({"new": 1, "size": np.inf}, 1),
        ({"new": 1}, np.inf),
        ({"size": "big"}, 1),
        ({"size": [1]}, 1),
    ]:
        with pytest.raises((ValueError, TypeError)):
            model.learn_one(row, target)
    assert pickle.dumps(model) == before


@pytest.mark.parametrize("looks", [1, 2])
def test_intervals_allow_for_how_far_ahead_they_are_given(looks):
    random = np.random.default_rng(0)
    X, y = random.normal(size=(2400, 1)).round(2), 100 + random.normal(size=2400).cumsum()
    model, held = regretta.sklearn.Regressor(interval=0.9).partial_fit(X[:24], y[:24]), []
    for start in range(24, len(y), 24):
        rows = slice(start, start + 24)
        lower, upper = [model.predict_interval(X[rows]) for _ in range(looks)][-1].T
        held.extend((lower <= y[rows]) & (y[rows] <= upper))
        model.partial_fit(X[rows], y[rows])
    assert np.mean(held) == pytest.approx(0.9, abs=0.03)
    assert model.interval_.coverage == pytest.approx(np.mean(held), abs=0.005)


@pytest.mark.parametrize("kind", ["numbers", "gaps", "texts"])
def test_rivers_batches_are_scored_as_they_were_served(kind):
    frame = stream(200)
    X = {
        "numbers": frame[["c", "a", "b"]],
        "gaps": frame[FEATURES].mask(np.random.default_rng(0).random((200, 3)) < 0.02),
        "texts": frame[FEATURES].assign(colour=["red", "blue"] * 100),
    }[kind]
    many, mixed, errors = regretta.river.Regressor(), regretta.river.Regressor(), []
    for start in range(0, 200, 20):
        rows, targets = X[start : start + 20], frame.y[start : start + 20]
        served = many.predict_many(rows)
        assert served.tolist() == [mixed.predict_one(row) for row in rows.to_dict("records")]
        errors.extend(served - targets)
        many.learn_many(rows, targets)
        mixed.learn_many(rows, targets)
    assert many.mean_loss == mixed.mean_loss == pytest.approx(np.mean(np.square(errors)))


def test_frames_are_read_as_the_function_reads_them():
    frame = stream(1500).drop(columns="label")
    gaps = frame.assign(a=frame.a.mask(frame.index % 7 == 0))
    codes = frame.assign(shop=pd.Categorical(frame.index % 3), y=frame.y + 9 * (frame.index % 3 == 1))
    for rows in (gaps, codes):
        expected, X = regretta.learn(rows, "y", no_hindsight=True), rows.drop(columns="y")
        model = regretta.sklearn.Regressor().fit(X, rows.y)
        assert (model.mean_loss_, model.certificate_) == (expected.mean_loss, expected.certificate)
    streamed = regretta.river.Regressor()
    streamed.learn_many(X, codes.y)
    assert streamed.mean_loss == model.mean_loss_ and "shop = 1" in streamed.weights


@both
def test_other_arguments_are_refused_between_two_batches(kind, target):
    frame = stream(40)
    model = getattr(regretta.sklearn, kind)().partial_fit(frame[FEATURES], frame[target])
    model.set_params(ridge=0, categorical=[]).partial_fit(frame[FEATURES], frame[target])
    with pytest.raises(ValueError, match=r"ridge=0\.0, and cannot continue with 0\.5"):
        model.set_params(ridge=0.5).partial_fit(frame[FEATURES], frame[target])
    model.fit(frame[FEATURES], frame[target]).partial_fit(frame[FEATURES], frame[target])


def test_the_estimators_take_and_refuse_what_the_command_does():
    X, y = stream(60)[FEATURES], np.arange(60) % 3
    assert "ridge" in refusal(
        "learn", write("rows.csv", X.assign(y=y)), "--target", "y", "--loss", "multiclass", "--ridge", 1e-9
    )
    with pytest.raises(ValueError, match=r"ridge.*OneVsRestClassifier"):
        regretta.sklearn.Classifier(ridge=1e-9).fit(X, y)
    expected = run("learn", "rows.csv", "--target", "y", "--quantile", 0.9, code=None)
    assert regretta.sklearn.Regressor(quantile=0.9).fit(X, y).mean_loss_ == expected["mean_loss"]


def test_scikit_learn_takes_the_callers_ids_and_weights():
    frame = stream(30)
    told, fitted = (regretta.sklearn.Regressor().fit(frame[FEATURES], frame.y) for _ in range(2))
    row, target = frame[FEATURES][:1], frame.y[:1]
    assert told.ask(row, ["order 1"])[0].tolist() == told.pending_ == ["order 1"]
    with pytest.raises(regretta.errors.DuplicateIdError):
        told.ask(frame[FEATURES][:2], [5, 5])
    told.tell(["order 1"], target, 3)
    assert told.mean_loss_ == fitted.partial_fit(row, target, 3).mean_loss_ and not told.pending_


def test_an_estimator_does_not_grow_with_its_rows_but_adds_to_a_states_windows():
    frame = stream(30_500).drop(columns="label")
    short, long = (
        regretta.sklearn.Regressor().fit(frame[FEATURES][:rows], frame.y[:rows]) for rows in (2500, 30_500)
    )
    assert len(pickle.dumps(long)) < 1.5 * len(pickle.dumps(short))  # 28 windows would triple it.
    run("learn", write("rows.csv", frame[:30]), "--target", "y", "--state", "s", "--window", 10)
    regretta.sklearn.Regressor.load("s").partial_fit(frame[FEATURES][30:60], frame.y[30:60]).save("s")
    assert len(run("learn", write("rows.csv", frame[60:90]), "--state", "s")["windows"]) == 9
