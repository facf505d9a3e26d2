"""Retries, kills and growing files leave the state and the outputs of one clean run."""

import os
import random
import signal
import subprocess
import time
from pathlib import Path

import pytest
from conftest import COMMAND, read, refusal, run, stream, write
from tasks import NAMES, tasks

SIGNALS = [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGKILL]


def job(name, task, folder, file="rows.csv"):
    Path(folder).mkdir(exist_ok=True)
    output = [task.output, f"{folder}/out.csv"] if task.output else []
    keeping = ["--state", f"{folder}/state", "--resume", "--append", "--window", "100"]
    return [name, file, *task.flags.split(), *output, *keeping]


def contents(folder):
    """The files, less what a state keeps of its last run."""
    return {
        path.name: path.read_bytes().split(b',"retry":')[0].rstrip(b"}\n") for path in Path(folder).iterdir()
    }


def wait_until(condition, process):
    while not condition():
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.001)


def start(*arguments):
    return subprocess.Popen([*COMMAND, *arguments], stdin=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


@pytest.mark.parametrize("name", NAMES)
def test_a_run_that_is_killed_again_and_again_ends_as_a_clean_one(name):
    task = tasks(2400)[name]
    lines = Path(write("rows.csv", task.rows)).read_text().splitlines(keepends=True)
    clean = run(*job(name, task, "clean"), code=None)
    chance = random.Random(name)
    state = Path("killed/state")
    # A pipe that stays open keeps each run alive until its signal comes.
    for attempt, number in enumerate(chance.sample(SIGNALS * 2, 8), 1):
        before = state.exists() and state.stat().st_mtime_ns
        with start(*job(name, task, "killed", "-"), "--checkpoint-every", "0.001") as process:
            process.stdin.write("".join(lines[: 300 * attempt]))
            process.stdin.flush()
            wait_until(lambda before=before: state.exists() and state.stat().st_mtime_ns != before, process)
            time.sleep(chance.expovariate(50))
            process.send_signal(number)
            assert process.wait() == (-9 if number == signal.SIGKILL else 130), process.stderr.read()
    resumed = run(*job(name, task, "killed"), code=None)
    assert contents("killed") == contents("clean")
    assert resumed[task.measure] == clean[task.measure]


@pytest.mark.parametrize(
    ("name", "flags"), [*((name, []) for name in NAMES), ("learn", ["--delay", "7", "--batch", "5"])]
)
def test_a_growing_file_and_a_retry_end_as_one_clean_run(name, flags):
    task = tasks(400)[name]
    text = Path(write("rows.csv", task.rows)).read_text()
    run(*job(name, task, "clean"), *flags, code=None)
    # The first two end in the middle of a line.
    for end in [len(text) // 3, len(text) - 3, len(text)]:
        write("rows.csv", text[:end])
        last = run(*job(name, task, "grown"), *flags, code=None)
    assert run(*job(name, task, "grown"), *flags, code=None) == last
    assert contents("grown") == contents("clean")


def test_resume_takes_a_new_file_whole_and_leaves_out_an_older_one():
    rows = stream(90)
    for part in [rows[:30], rows[30:60], rows[:30], rows[60:]]:
        result = run("learn", write("night.csv", part), "--target", "y", "--state", "s", "--resume")
    assert result["mean_loss"] == run("learn", write("all.csv", rows), "--target", "y")["mean_loss"]


def test_resume_refuses_a_file_whose_past_has_changed():
    rows = stream(200)
    run("learn", write("rows.csv", rows[:100]), "--target", "y", "--state", "s")
    rows.loc[80, "y"] = 0
    assert "--skip-rows" in refusal("learn", write("rows.csv", rows), "--state", "s", "--resume")
    assert run("learn", "rows.csv", "--state", "s", "--skip-rows", 100)["rounds"] == 200


def test_bad_input_leaves_the_state_and_the_output_as_they_were():
    task = tasks(50)["learn"]
    text = Path(write("rows.csv", task.rows)).read_text()
    write("rows.csv", task.rows[:20])
    run(*job("learn", task, "kept"))
    before = contents("kept")
    write("rows.csv", text + "1,2,3,oops,0\n")
    assert "line 52" in refusal(*job("learn", task, "kept"))
    assert contents("kept") == before


def test_an_idle_pipe_is_checkpointed_and_holds_the_lock():
    rows = write("rows.csv", stream(10))
    arguments = ["--target", "y", "--state", "s", "--predictions", "p.csv"]
    with start("learn", "-", *arguments, "--checkpoint-every", "0.2") as process:
        process.stdin.write(Path(rows).read_text())
        process.stdin.flush()
        wait_until(Path("s").exists, process)
        assert "another run is using this state" in refusal("learn", rows, *arguments)
        assert len(run("predict", rows, "--state", "s")["predictions"]) == 10
        process.kill()
    assert run("learn", rows, *arguments, "--resume")["rounds"] == 10
    assert sorted(os.listdir()) == ["p.csv", "rows.csv", "s"]


def test_of_several_runs_at_once_no_success_is_lost():
    rows = write("rows.csv", stream(3000))
    processes = [start("learn", rows, "--target", "y", "--state", "s", "--again") for _ in range(3)]
    for process in processes:
        process.communicate()
    codes = [process.returncode for process in processes]
    assert set(codes) <= {0, 2}
    assert run("learn", rows, "--state", "s", "--resume")["rounds"] == 3000 * codes.count(0) > 0


def test_an_output_never_destroys_another_file():
    rows = write("rows.csv", stream(5))
    learn = [*COMMAND, "learn", "--target", "y"]
    with open(write("log", "earlier\n"), "a") as log:
        subprocess.run([*learn, rows, "--predictions", "/dev/stdout"], stdout=log, check=True)
    assert Path("log").read_text().startswith("earlier\nround,")
    with open(rows) as source:
        assert subprocess.run([*learn, "-", "--predictions", rows], stdin=source).returncode == 2
    assert len(read(rows)) == 5
    Path("sub").mkdir()
    assert "named twice" in refusal("learn", rows, "--target", "y", "--state", "s", "--report", "sub/../s")


def test_a_dangling_link_to_a_state_is_followed():
    Path("link").symlink_to("real")
    run("learn", write("rows.csv", stream(5)), "--target", "y", "--state", "link")
    assert Path("link").is_symlink() and Path("real").is_file()
