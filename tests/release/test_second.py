"""All that the second release offered still works. A case's name begins with its task, as for `-k audit`."""

import gzip
import json
import pickle
import sys
from pathlib import Path

import numpy as np
import offer
import pytest
import second
from conftest import ROOT, write
from test_docs import PAGES, check_output

import regretta

FOLDER = Path(__file__).parent / "af81cf4"


def unpacked(name):
    return gzip.decompress((FOLDER / f"{name}.gz").read_bytes())


def restored(name):
    Path("state").write_bytes(unpacked(name))
    return "state"


OFFER = json.loads(unpacked("offer.json"))
PICKLES = pickle.loads(unpacked("objects.pickle"))
# Other tests run the examples that are as they were.
TODAY = "".join([*PAGES.values(), *(path.read_text() for path in ROOT.glob("examples/*.py"))])


def check_figures(report, released, **closeness):
    assert report["rounds"] == released["rounds"]
    assert [window["rounds"] for window in report["windows"]] == released["windows"]
    assert {name: report[name] for name in released["totals"]} == pytest.approx(
        released["totals"], **closeness
    )


@pytest.mark.parametrize("command", OFFER["flags"])
def test_flags(command):
    assert set(OFFER["flags"][command]) <= second.flags(command)


def test_python_names():
    offer.check_python_names(OFFER["python"])


@pytest.mark.parametrize("name", OFFER["states"])
def test_json_keys(name):
    data, flags = second.STATES[name]
    report = second.result(name.partition("-")[0], FOLDER / data, *flags.split(), "--window", 12)
    assert not set(OFFER["states"][name]["keys"]) - offer.keys(report)


@pytest.mark.parametrize("name", OFFER["states"])
def test_a_state_opens_whole(name):
    task, released, (data, flags) = name.partition("-")[0], OFFER["states"][name], second.STATES[name]
    state = restored(f"{name}.state")
    if task == "learn":
        predictions = second.result("predict", FOLDER / data, "--state", state)["predictions"][-5:]
        expected = released["predictions"]
        assert predictions == (expected if "class" in name else pytest.approx(expected, rel=1e-6, abs=1e-9))
    # A service takes in the outcomes that are not yet due, has no sparse rows, and scores no column.
    if not {"--delay", "--batch", "--capacity"} & set(flags.split()) and data.endswith(".csv"):
        check_figures(second.serve(task, state, [{"report": True}])[0], released["stored"], rel=1e-9)


@pytest.mark.parametrize("grown", [False, True], ids=["rest", "grown"])
@pytest.mark.parametrize("name", OFFER["states"])
def test_a_state_continues(name, grown):
    task, data = name.partition("-")[0], FOLDER / second.STATES[name][0]
    arguments = [data, "--resume"] if grown else [write("rest", offer.halves(data)[1])]
    arguments += ["--served", "b"] if name == "learn-served" else []
    report = second.result(task, *arguments, "--state", restored(f"{name}.state"))
    # The later rounds may be played by a better learner, or get other draws, so the totals need only be near.
    check_figures(report, OFFER["states"][name]["whole"], rel=0.1, abs=0.2 if task == "allocate" else 0.02)
    assert report["certificate"]["value"] is not None


@pytest.mark.parametrize("name", OFFER["services"])
def test_a_killed_service_has_all_that_it_answered(name):
    task, released = name.partition("-")[0], OFFER["services"][name]
    state, (first, _, due) = restored(f"{name}.journal"), second.requests(name, FOLDER)
    before, *told, after, again = second.serve(
        task, state, [{"report": True}, *due, {"report": True}, first[0]]
    )
    assert not [answer for answer in told if "error" in answer] and "error" in again
    check_figures(before, released["before"], rel=1e-9)
    check_figures(after, released["after"], rel=1e-9)
    answers = second.serve(task, "new", first[: second.LATE + 1], second.SERVICES[name][1])
    assert set(released["answer"]) <= set(answers[-1])


@pytest.mark.parametrize("name", OFFER["objects"])
def test_a_pickle_continues(name):
    advanced = offer.advance(pickle.loads(PICKLES[name]))
    assert list(advanced) == pytest.approx(OFFER["objects"][name], rel=1e-6, abs=1e-12)


@pytest.mark.parametrize("name", OFFER["waiting"])
def test_a_pickle_has_its_waiting_decisions(name):
    ids, released = OFFER["waiting"][name]
    assert second.settle(name, pickle.loads(PICKLES[name]), ids) == pytest.approx(released, rel=1e-6)


@pytest.mark.parametrize("name", [name for name, (ids, _) in OFFER["waiting"].items() if ids])
def test_a_state_from_python_has_its_waiting_decisions(name):
    ids, released = OFFER["waiting"][name]
    held = type(pickle.loads(PICKLES[name])).load(restored(f"{name}.saved"))
    assert isinstance(held, regretta.Allocator) or np.array_equal(
        held.pending_ if "sklearn" in name else held.pending, ids
    )
    assert second.settle(name, held, ids) == pytest.approx(released, rel=1e-6)


@pytest.mark.parametrize(
    ("language", "code"),
    [pytest.param(language, code, id=page) for page, language, code in OFFER["examples"]],
)
def test_an_example_still_runs(language, code):
    if code in TODAY:
        pytest.skip("it is among today's examples")
    code = code.replace("regretta reproduce", "regretta reproduce --trials 100")
    check_output(
        ["bash", "-e", "-c", code] if language == "sh" else [sys.executable, write("run.py", code)], ""
    )
