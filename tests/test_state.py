"""State files: splitting a run, interrupting it, and opening what earlier releases stored."""

import hashlib
import json
import pickle
import shutil
import signal
import subprocess
from functools import reduce
from operator import getitem
from pathlib import Path

import pytest
from conftest import COMMAND, ROOT, call, demands, market, read, refusal, run, stream, write
from tasks import NAMES, tasks

JOBS = {
    "squared": ("learn", stream(12), "--target y --drop label", ["mean_loss"]),
    "logistic": (
        "learn",
        stream(12).assign(kind=list("xyz") * 4),
        "--target label --loss logistic",
        ["mean_loss"],
    ),
    "ogd": ("learn", stream(6), "--target y --ridge 0.1 --learner ogd", ["mean_loss"]),
    "portfolio": (
        "portfolio",
        market(12),
        "--cost-per-side 0.001 --max-volatility 0.1",
        ["wealth", "next_weights"],
    ),
    "provision": ("provision", demands(24), "--period 3 --max-demand 300", ["cost", "next_capacity"]),
}


@pytest.mark.parametrize("job", JOBS)
def test_one_row_at_a_time_gives_the_bits_of_a_whole_run(job):
    command, frame, flags, keys = JOBS[job]
    whole = run(command, write("all.csv", frame), *flags.split(), "--state", "whole")
    for row in range(len(frame)):
        # Only the first run is told the settings.
        part = run(
            command, write("row.csv", frame[row : row + 1]), *flags.split() * (row == 0), "--state", "parts"
        )
    assert [part[key] for key in [*keys, "rounds", "certificate"]] == [
        whole[key] for key in [*keys, "rounds", "certificate"]
    ]
    assert json.loads(Path("parts").read_text())["state"] == json.loads(Path("whole").read_text())["state"]
    assert part["regret"] == whole["regret"] or "rows of earlier runs" in part["best_fixed"]["reason"]


def test_a_state_keeps_its_settings_and_predicting_leaves_it_alone():
    rows = write("rows.csv", stream(20))
    run("learn", rows, "--target", "label", "--loss", "logistic", "--state", "s")
    before = Path("s").read_bytes()
    assert "conflicts with the state" in refusal("learn", rows, "--loss", "squared", "--state", "s")
    assert "not of" in refusal("provision", rows, "--demand", "c", "--state", "s")
    first = run("predict", rows, "--state", "s")["predictions"][0]
    assert Path("s").read_bytes() == before
    run("learn", rows, "--state", "s", "--predictions", "p.csv", "--again")
    assert read("p.csv").prediction[0] == first


def test_a_damaged_state_is_refused_and_kept():
    rows = write("rows.csv", stream(20))
    run("learn", rows, "--target", "y", "--state", "s")
    text = Path("s").read_text()
    for damaged, cause in [
        (text[: len(text) // 2], "not a whole"),
        (text.replace('"rounds":20', '"rounds":21'), "checksum"),
        (text.replace('"version":3', '"version":99'), "upgrade"),
    ]:
        assert cause in refusal("learn", rows, "--state", write("s", damaged))
        assert Path("s").read_text() == damaged


def resealed(stored):
    """The text of an edited state, with checksums that match."""
    sealed = {key: entry for key, entry in stored.items() if not key.startswith("retry")}
    for part, checksum in [("state", "sha256"), ("progress", "progress_sha256")]:
        sealed[checksum] = hashlib.sha256(json.dumps(sealed[part]).encode()).hexdigest()
    return json.dumps(sealed)


def lists_in(value):
    if isinstance(value, dict):
        for entry in value.values():
            yield from lists_in(entry)
    elif isinstance(value, list) and value:
        yield value
        yield from lists_in(value[-1])


@pytest.mark.parametrize("name", NAMES)
def test_a_state_with_a_list_cut_short_never_crashes_a_run(name):
    task = tasks(160)[name]
    run(name, write("first.csv", task.rows[:130]), *task.flags.split(), "--state", "s", code=None)
    rest = write("rest.csv", task.rows[130:])
    stored = json.loads(resealed(json.loads(Path("s").read_text())))
    codes = []
    for entries in list(lists_in(stored)):
        last = entries.pop()
        done = call(name, rest, "--state", write("s", resealed(stored)))
        assert done.returncode in (0, 2, 3) and "checksum" not in done.stderr, done.stderr
        codes.append(done.returncode)
        entries.append(last)
    assert 2 in codes


def test_ctrl_c_saves_the_state_and_says_how_to_go_on():
    rows = write("rows.csv", stream(20_000))
    arguments = [*COMMAND, "learn", "-", "--target", "y", "--state", "s"]
    with subprocess.Popen(arguments, stdin=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        # More than a pipe holds, so the run is under way when this returns.
        process.stdin.write(Path(rows).read_text())
        process.stdin.flush()
        process.send_signal(signal.SIGINT)
        assert process.wait() == 130
        skipped = process.stderr.read().split("--skip-rows ")[1].split()[0]
    resumed = run("learn", rows, "--state", "s", "--skip-rows", skipped)
    assert resumed["mean_loss"] == run("learn", rows, "--target", "y")["mean_loss"]


STORED = ROOT / "tests/states"


@pytest.mark.parametrize("name", sorted(path.name for path in STORED.glob("*.json")))
def test_the_states_of_every_released_version_continue(name):
    """Each was made from the first half of its job's rows."""
    command, frame, flags, keys = JOBS[name.split("-")[0]]
    resumed = run(
        command, write("rest.csv", frame[len(frame) // 2 :]), "--state", shutil.copy(STORED / name, "s")
    )
    whole = run(command, write("all.csv", frame), *flags.split())
    assert resumed["rounds"] == whole["rounds"]
    # A later release may learn better, so the two halves need not be those of one learner.
    assert resumed[keys[0]] == pytest.approx(whole[keys[0]], rel=0.25)


def test_the_pickles_of_every_released_version_open():
    descent, bandit, constrained = pickle.loads((STORED / "learners-v1.pickle").read_bytes())
    assert [learner.rounds for learner in (descent, bandit, constrained)] == [1, 1, 1]
    assert descent.ask().tolist() == [-0.5, 0.0] and bandit.ask() in bandit.set
    assert constrained.multipliers.tolist() == [0.25]


@pytest.mark.parametrize(
    ("name", "path", "wrong", "cause"),
    [
        ("learn", ["predictor", "model", "engine", "Filter", 1, "range", "mean"], -1e300, "stored model"),
        ("allocate", ["allocator", "settings", "range", 1], -1.0, "range of rewards must rise"),
    ],
)
def test_a_state_with_an_impossible_range_is_refused_and_kept(name, path, wrong, cause):
    task = tasks(160)[name]
    run(name, write("first.csv", task.rows[:130]), *task.flags.split(), "--state", "s", code=None)
    stored = json.loads(Path("s").read_text())
    reduce(getitem, path[:-1], stored["state"])[path[-1]] = wrong
    edited = resealed(stored)
    assert cause in refusal(name, write("rest.csv", task.rows[130:]), "--state", write("s", edited))
    assert Path("s").read_text() == edited
