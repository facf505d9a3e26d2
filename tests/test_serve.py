"""`serve`: requests one by one, late outcomes, wrong requests and kills."""

import json
import random
import subprocess
from pathlib import Path

import pytest
from conftest import COMMAND, call, read, run, stream, write
from tasks import NAMES, tasks


def lines(requests):
    return "".join(
        (request if isinstance(request, str) else json.dumps(request)) + "\n" for request in requests
    )


def serve(requests, *arguments):
    done = call("serve", *arguments, stdin=lines(requests))
    assert done.returncode == 0, done.stderr
    answers = [json.loads(line) for line in done.stdout.splitlines()]
    assert len(answers) == len(requests)
    return answers


def requests_of(task):
    for id, row in enumerate(task.rows.to_dict("records")):
        told = {name: row.pop(name) for name in task.told}
        yield {"id": id, "ask": row}
        yield {"id": id, "tell": told if len(told) > 1 else told.popitem()[1]}


def flags_of(name, task):
    return [name, *task.flags.split(), *(["--assets", ",".join(task.told)] if name == "portfolio" else [])]


@pytest.mark.parametrize("name", NAMES)
def test_a_service_gives_the_result_of_a_replay(name):
    task = tasks(80)[name]
    *answers, report = serve([*requests_of(task), {"report": True}], *flags_of(name, task))
    assert not [answer for answer in answers if "error" in answer]
    replayed = run(name, write("rows.csv", task.rows), *task.flags.split(), code=None)
    assert (report["rounds"], report[task.measure]) == (replayed["rounds"], replayed[task.measure])


@pytest.mark.parametrize("name", NAMES)
def test_whatever_was_answered_survives_a_kill(name):
    task = tasks(60)[name]
    requests = list(requests_of(task))
    expected = serve(requests, *flags_of(name, task), "--state", "clean")
    answers = []
    ends = sorted(random.Random(name).sample(range(1, len(requests) - 2, 2), 3))
    for end in ends:
        arguments = [
            *COMMAND,
            "serve",
            *flags_of(name, task),
            "--state",
            "killed",
            "--checkpoint-every",
            "0.01",
        ]
        with subprocess.Popen(arguments, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
            for request in requests[len(answers) : end]:
                process.stdin.write(lines([request]))
                process.stdin.flush()
                answers.append(json.loads(process.stdout.readline()))
            process.kill()
    answers += serve(requests[len(answers) :], *flags_of(name, task), "--state", "killed")
    assert answers == expected
    assert Path("killed").read_bytes() == Path("clean").read_bytes()


def test_late_and_missing_outcomes_score_the_predictions_that_were_served():
    task = tasks(60)["learn"]
    requests = list(requests_of(task))
    asks, tells = requests[::2], requests[1::2]
    late = random.Random(0).sample(tells[20:], 30)
    answers = serve([*requests[:40], *asks[20:], *late, {"report": True}], "learn")
    served = {answer["id"]: answer["prediction"] for answer in answers if "prediction" in answer}
    losses = [(served[tell["id"]] - tell["tell"]) ** 2 for tell in tells[:20] + late]
    assert (answers[-1]["rounds"], answers[-1]["unscored"]) == (50, 10)
    assert answers[-1]["mean_loss"] == pytest.approx(sum(losses) / 50)


def test_a_wrong_request_changes_nothing():
    good = [{"id": "a", "ask": {"x": 1}}, {"id": "a", "tell": 2}, {"id": "b", "ask": {"x": 3}}]
    wrong = [
        {"id": "a", "ask": {"x": 1}},
        {"id": "b", "ask": {"x": 1}},
        {"id": "a", "tell": 2},
        {"id": "c", "tell": 2},
        {"id": "b", "tell": "much"},
        {"id": "b", "tell": 1e300},
        {"id": "b", "tell": None},
        {"id": "c", "ask": {"x": "text", "new": 1}},
        {"id": "c", "ask": {"x": [1]}},
        {"id": "c", "ask": 5},
        {"ask": {"x": 1}},
        {"id": "c", "ask": {}, "tell": 1},
        '{"id": "c", "ask": {"x": NaN}}',
        "[" * 5000,
    ]
    serve(good, "learn", "--state", "clean")
    answers = serve(good + wrong, "learn", "--state", "tried")
    assert all("error" in answer for answer in answers[3:])
    assert answers[4]["pending"] == {"prediction": answers[2]["prediction"]}
    assert Path("tried").read_bytes() == Path("clean").read_bytes()


def test_past_the_limit_the_oldest_pending_decision_is_given_up():
    asks = [{"id": id, "ask": {"x": id}} for id in range(4)]
    *_, oldest, kept = serve([*asks, {"id": 0, "tell": 1}, {"id": 1, "tell": 1}], "learn", "--max-pending", 3)
    assert "given up" in oldest["error"] and kept["ok"]


def test_a_service_continues_a_replay_and_predict_answers_a_pipe_row_by_row():
    rows = stream(40).drop(columns="label")
    run("learn", write("rows.csv", rows), "--target", "y", "--state", "s")
    row = {"a": 1e6, "b": 0.0, "c": 2000.0}
    arguments = [*COMMAND, "predict", "-", "--state", "s", "--keep", "order", "--on-bad-row", "skip"]
    with subprocess.Popen(arguments, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        process.stdin.write("order,a,b,c\nk1,oops,0,0\nk2,1e6,0,2000\n")
        process.stdin.flush()
        printed = read(write("p.csv", process.stdout.readline() + process.stdout.readline()))
    (answer,) = serve([{"id": 1, "ask": row}], "learn", "--state", "s")
    assert (printed.order[0], printed.prediction[0]) == ("k2", answer["prediction"])
