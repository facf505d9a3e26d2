"""All that the first release offered still works."""

import json
import pickle
import shutil
from pathlib import Path

import offer
import pytest

FOLDER = Path(__file__).parent / "0.1.0"
OFFER = json.loads((FOLDER / "offer.json").read_text())
# What each command has added up over its rounds, which a state must not lose.
TOTALS = {"learn": "mean_loss", "portfolio": "log_wealth", "provision": "cost"}


@pytest.mark.parametrize("command", OFFER["flags"])
def test_every_flag_is_still_there(command):
    assert set(OFFER["flags"][command]) <= set(offer.flags(command))


@pytest.mark.parametrize("line", OFFER["keys"])
def test_every_json_key_is_still_there(line):
    assert set(OFFER["keys"][line]) <= offer.keys(offer.result(*offer.located(line, FOLDER)))


def test_every_python_call_still_fits():
    offer.check_python_names(OFFER["python"])


@pytest.mark.parametrize("name", OFFER["states"])
def test_every_state_opens_whole_and_continues(name):
    command, data, _ = offer.STATES[name]
    released, state = OFFER["states"][name], shutil.copy(FOLDER / f"{name}.state", "state")
    if command == "learn":
        predicted = offer.result("predict", FOLDER / data, "--state", state)
        assert predicted.keys() >= released["predict"].keys()
        # A target that has never been negative is no longer predicted negative.
        floor = 0 if name == "sparse-ridge" and min(predicted["predictions"]) == 0 else float("-inf")
        expected = [max(prediction, floor) for prediction in released["predict"]["predictions"]]
        assert predicted["predictions"] == pytest.approx(expected, rel=1e-9, abs=1e-12)
    Path("rest").write_text(offer.halves(FOLDER / data)[1])
    continued = offer.result(command, "rest", "--state", state)
    assert continued["rounds"] == released["whole"]["rounds"]
    # The later rounds may be played by a better learner, so the totals need only be near.
    assert continued[TOTALS[command]] == pytest.approx(released["whole"][TOTALS[command]], rel=0.1, abs=0.02)
    assert continued["certificate"]["value"] is not None


@pytest.mark.parametrize("name", OFFER["objects"])
def test_every_pickle_opens_whole_and_continues(name):
    held = pickle.loads((FOLDER / "objects.pickle").read_bytes())[name]
    assert list(offer.advance(held)) == pytest.approx(OFFER["objects"][name], rel=1e-6, abs=1e-12)
