"""`regretta.Session` and `Allocator`, and what every task's function shares with them."""

import datetime
import inspect
import json
import pickle
import typing
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from conftest import call, demands, market, patients, run, stream, write
from tasks import forecasts, log, offers
from test_keys import dealt

import regretta
import regretta.river
import regretta.sklearn
from regretta import errors, results

# Each task's settings, its rows, the columns of an outcome, and a figure that depends on every decision.
TASKS = {
    "learn": ({"target": "y", "interval": 0.9}, stream(80), ["y"], "mean_loss"),
    "combine": ({"target": "y", "interval": 0.9}, forecasts(80), ["y"], "mean_loss"),
    "allocate": ({"rewards": ["gift", "coupon"], "seed": 3}, offers(80), ["gift", "coupon"], "mean_reward"),
    "audit": ({"set": "ball:1"}, log(80), ["g1"], "certificate"),
    "portfolio": ({"assets": ["oil", "gold", "wheat"]}, market(80), ["oil", "gold", "wheat"], "wealth"),
    "provision": ({"demand": "load", "period": 24}, demands(80), ["load"], "cost"),
}


def replay(task, **more):
    settings, rows, *_ = TASKS[task]
    return getattr(regretta, task)(
        rows, **{name.replace("demand", "column"): settings[name] for name in settings}, **more
    )


def serve(task, *requests):
    done = call(
        "serve", task, "--state", "s", stdin="".join(json.dumps(request) + "\n" for request in requests)
    )
    return [json.loads(line) for line in done.stdout.splitlines()]


@pytest.mark.parametrize("task", TASKS)
def test_a_session_gives_the_result_of_its_function_across_pickles_and_files(task):
    settings, rows, told, figure = TASKS[task]
    session = pickle.loads(pickle.dumps(regretta.Session(task, "s", **settings)))
    for index, row in enumerate(rows.to_dict("records")):
        outcome = {name: row.pop(name) for name in told}
        decision = session.ask(row)
        if index == 30:
            session = pickle.loads(pickle.dumps(session))
        elif index == 60:
            session.save()
            session = regretta.Session(task, "s")
        assert session.pending == [decision.id]
        session.tell(decision.id, outcome)
    live, replayed = session.result(), replay(task)
    assert (type(live), live.rounds, live[figure]) == (type(replayed), replayed.rounds, replayed[figure])
    assert f"<h1>regretta {task}" in live._repr_html_()


@pytest.mark.parametrize("task", TASKS)
def test_a_result_has_the_fields_and_the_types_that_it_declares(task):
    found = [replay(task)]
    if task == "learn":
        found.append(replay(task, served="c", learner="trees"))
    if task == "audit":
        draws = {"action": ["a", "b", "b", "a"], "reward": [0, 1, 1, 0]}
        found.append(regretta.audit(draws, action="action", probability=0.5, reward="reward"))
    assert type(found[0]) is getattr(results, f"{task.title()}Result")
    for name, declared in typing.get_type_hints(type(found[0])).items():
        values = [result[name] for result in found if name in result]
        union = typing.get_args(declared) if type(None) in typing.get_args(declared) else [declared]
        assert values and isinstance(values[0], tuple(typing.get_origin(kind) or kind for kind in union)), (
            name
        )


def test_help_explains_every_argument():
    functions = [getattr(regretta, name) for name in [*TASKS, "bound", "simulate", "Allocator", "Session"]]
    estimators = [
        getattr(module, name)
        for module in (regretta.river, regretta.sklearn)
        for name in ("Regressor", "Classifier")
    ]
    for item in functions + estimators:
        explained = {line.lstrip("*") for line in inspect.getdoc(item).splitlines()}
        assert set(inspect.signature(item).parameters) - explained <= {"options"}, item
    assert "\ninput_id\n" in regretta.learn.__doc__ and "--" not in regretta.learn.__doc__.partition("-\n")[2]


def test_an_id_passes_between_an_allocator_and_a_service():
    allocator = regretta.Allocator(["a", "b"])
    choice = allocator.ask({"x": 1})
    allocator.save("s")
    told, _ = serve("allocate", {"id": choice.id, "tell": 1}, {"id": "order 7", "ask": {"x": 2}})
    assert told == {"id": choice.id, "ok": True}
    allocator = regretta.Allocator.load("s")
    allocator.tell("order 7", 0)
    assert (allocator.result().rounds, allocator.result().mean_reward) == (2, 0.5)


def test_an_id_passes_between_an_estimator_and_a_service():
    model = regretta.river.Regressor()
    ticket = model.ask({"x": 1})
    model.save("s", "y")
    assert serve("learn", {"id": ticket.id, "tell": 3}, {"id": "next", "ask": {"x": 2}})[0]["ok"]
    model = regretta.river.Regressor.load("s")
    assert model.pending == ["next"] and model.mean_loss == (3 - ticket.prediction) ** 2


@pytest.mark.parametrize(
    "make", [lambda: regretta.Session("learn"), lambda: regretta.Allocator(2), regretta.river.Regressor]
)
def test_each_wrong_id_has_its_type_and_changes_nothing(make):
    first = make()
    first.ask({"x": 0}, "early")
    second = pickle.loads(pickle.dumps(first))
    mine, theirs = first.ask({"x": 1}).id, second.ask({"x": 2}).id
    for id in (20240101123456789012, 20240101123456789013):
        first.ask({"x": 3}, id)
    first.tell(20240101123456789012, 1)
    before = pickle.dumps(first)
    with pytest.raises(errors.UnknownIdError):
        first.tell(theirs, 1)
    with pytest.raises(errors.EndedIdError):
        first.tell(20240101123456789012, 1)
    with pytest.raises(errors.DuplicateIdError):
        first.ask({"x": 4}, mine)
    with pytest.raises(TypeError, match="an id"):
        first.ask({"x": 4}, 1.5)
    assert pickle.dumps(first) == before
    first.tell(20240101123456789013, 1)


def test_the_errors_of_states_have_types():
    with pytest.raises(errors.BadStateError):
        regretta.Session("learn", write("broken", "{}"))
    first, second = (regretta.Session("learn", "s") for _ in range(2))
    for session in (first, second):
        session.ask({"x": 1})
    first.save()
    first.save()
    with pytest.raises(errors.LockedError, match="has changed"):
        second.save()
    regretta.combine(forecasts(20), "y", state="c")
    with pytest.raises(errors.RepeatedInputError):
        regretta.combine(forecasts(20), "y", state="c")


@pytest.mark.parametrize("blank", [np.nan, np.float32("nan"), pd.NA, pd.NaT])
def test_cells_are_read_as_those_of_a_file(blank):
    plain, typed, model = regretta.Session("learn"), regretta.Session("learn"), regretta.river.Regressor()
    for day in range(1, 29):
        written = {"x": day % 5 if day % 4 else None, "day": f"2024-01-{day:02}"}
        row = {"day": datetime.date(2024, 1, day), "x": np.int8(day % 5) if day % 4 else blank}
        expected = plain.ask(written, day).prediction
        assert typed.ask(pd.Series(row, dtype=object)[["x", "day"]], day).prediction == expected
        assert model.ask(row, day).prediction == pytest.approx(expected)
        for told in (plain, typed, model):
            told.tell(day, np.float32(day % 5))
    typed.tell(typed.ask(written).id, blank)
    assert (typed.result().rounds, typed.pending) == (28, [])
    with pytest.raises(TypeError, match="a cell must be"):
        typed.ask({"x": object()})


def test_a_setting_keeps_its_commas():
    frame = stream(50).rename(columns={"a": "size, cm"})
    assert "size, cm" not in regretta.learn(frame, "y", drop=["size, cm"]).weights
    assert list(regretta.learn(frame, "y", drop="b,c,label").weights) == ["size, cm"]
    allocator = regretta.Allocator(["10,000 off", "a=b", 3], costs=[2, 1, 0], budget=1)
    assert {allocator.ask().action for _ in range(200)} == {"10,000 off", "a=b", 3}


def test_new_allocators_draw_apart_unless_they_share_a_seed():
    def draws(**seed):
        allocator = regretta.Allocator(4, **seed)
        return [allocator.ask().action for _ in range(60)]

    assert draws() != draws() and draws(seed=0) == draws(seed=0)


def test_an_allocator_that_has_drawn_nothing_has_a_result_and_a_state():
    allocator = regretta.Allocator(["a", "b"], costs=[1, 0], group="region", max_gap=0.1)
    allocator.save("s")
    assert allocator.result().rounds == 0 and regretta.Allocator.load("s").actions == ["a", "b"]
    with pytest.raises(FileNotFoundError):
        regretta.Allocator.load("absent")


@pytest.mark.parametrize("tells_failures", [False, True])
def test_an_allocator_that_is_told_only_of_successes_needs_attention(tells_failures):
    allocator = regretta.Allocator(2, seed=0)
    for is_success in np.random.default_rng(0).random(2000) < 0.02:
        choice = allocator.ask()
        if is_success or tells_failures:
            allocator.tell(choice.id, is_success)
    result = allocator.result()
    assert (
        bool(result.attention)
        != tells_failures
        == ("Nothing needs attention" in " ".join(repr(result).split()))
    )


def test_threads_share_a_session():
    session = regretta.Session("allocate", actions=["treat", "wait"])

    def work(rows):
        for row in rows[["age", "region"]].to_dict("records"):
            session.tell(session.ask(row).id, 1)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, [patients(100)] * 4))
    session.save("s")
    assert (
        run("allocate", write("p.csv", patients(5)), "--rewards", "treat,wait", "--state", "s")["rounds"]
        == 405
    )


@pytest.mark.parametrize("task", ["learn", "combine", "allocate", "portfolio", "provision"])
def test_a_retry_gives_the_same_figures(task):
    first, again = (replay(task, state="s", resume=True, input_id="monday") for _ in range(2))
    assert (again.rounds, again.certificate, repr(again)) == (first.rounds, first.certificate, repr(first))


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_with_keys_a_function_has_its_arrays_in_order_and_a_session_has_the_same_result():
    rows = dealt(forecasts(90))
    mixed = regretta.combine(rows, "y", by="store")
    assert [mixed.keys[key].name for key in mixed.key] == list(rows.store)
    assert dict(mixed).keys() == mixed.keys() and pickle.loads(pickle.dumps(mixed)) == mixed
    alone = regretta.combine(rows[rows.store == "east"].drop(columns="store"), "y")
    assert (mixed.weights[rows.store == "east"] == alone.weights).all() and alone.keys == []

    rows, settings = dealt(offers(90)), {"rewards": ["gift", "coupon"], "by": ["store"], "seed": 0}
    drawn, session = regretta.allocate(rows, **settings), regretta.Session("allocate", "s", **settings)
    for index, (row, action) in enumerate(zip(rows.to_dict("records"), drawn.action, strict=True)):
        rewards = {name: row.pop(name) for name in settings["rewards"]}
        assert session.ask(row, index).action == action
        if index == 40:
            session.save()
            session = pickle.loads(pickle.dumps(regretta.Session("allocate", "s")))
        session.tell(index, rewards[action])
    assert [key.mean_reward for key in session.result().keys] == [key.mean_reward for key in drawn.keys]
