"""`serve`: requests one by one, late outcomes, wrong requests and kills."""

import json
import random
import signal
import subprocess
from pathlib import Path

import pytest
from conftest import COMMAND, call, read, refusal, run, stream, write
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
        {"id": "c", "ask": {"x": "text", "new": 1}},
        {"id": "c", "ask": {"x": [1]}},
        {"id": "c", "ask": 5},
        {"ask": {"x": 1}},
        {"id": "c", "ask": {}, "tell": 1},
        '{"id": "c", "ask": {"x": Infinity}}',
        "[" * 5000,
    ]
    serve(good, "learn", "--state", "clean")
    answers = serve(good + wrong, "learn", "--state", "tried")
    codes = [answer["code"] for answer in answers[3:]]
    assert codes[:5] == ["duplicate_id", "duplicate_id", "ended_id", "unknown_id", "bad_input"]
    assert codes[-1] == "bad_request"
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


def test_long_ids_stay_apart_and_an_outcome_is_read_as_a_cell_is():
    ids = [20240101123456789012, 20240101123456789013, "c", "d"]
    asks = [{"id": id, "ask": {"x": x}} for id, x in zip(ids, [1, 2, float("nan"), 4], strict=True)]
    tells = [{"id": id, "tell": told} for id, told in zip(ids, ["1,5", -999, None, 2], strict=True)]
    *answers, report = serve([*asks, *tells, {"report": True}], "learn", "--missing=-999", "--decimal=comma")
    assert [answer["id"] for answer in answers] == ids * 2
    assert not [answer for answer in answers if "error" in answer]
    losses = [(answers[0]["prediction"] - 1.5) ** 2, (answers[3]["prediction"] - 2) ** 2]
    assert (report["rounds"], report["mean_loss"]) == (2, pytest.approx(sum(losses) / 2))


def killed(requests, *arguments):
    """The lines of the state file of a service that was killed after its last answer."""
    command = [*COMMAND, "serve", *arguments, "--state", "s"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        for request in requests:
            print(json.dumps(request), file=process.stdin, flush=True)
            assert "error" not in process.stdout.readline()
        process.kill()
    return Path("s").read_text().splitlines(keepends=True)


def pairs(ids):
    for id in ids:
        yield {"id": id, "ask": {"x": id % 7, "mail": f"user{id}@example.com"}}
        yield {"id": id, "tell": 31.25}


def test_a_journal_that_was_changed_or_cut_is_noticed_and_holds_no_dropped_column():
    saved = killed(pairs(range(20)), "learn", "--drop", "mail")
    assert len(saved) == 40 and "example.com" not in "".join(saved)
    (report,) = serve([{"report": True}], "learn", "--state", "s")
    assert (report["rounds"], report["attention"]) == (20, [])
    write("s", "".join([*saved[:-1], saved[-1].replace("31.25", "31.26")]))
    assert "line 40 has changed" in refusal("serve", "learn", "--state", "s")
    write("s", "".join(saved[:-4]))
    (report,) = serve([{"report": True}], "learn", "--state", "s")
    assert report["rounds"] == 18 and "4 request(s) that were answered are gone" in report["attention"][0]


def test_a_dropped_column_is_not_stored_however_its_key_is_spaced():
    asks = [{"id": id, "ask": {" x": id, "mail ": "user@example.com"}} for id in range(3)]
    assert "example.com" not in "".join(killed(asks, "learn", "--drop", "mail"))
    assert serve([{"id": 2, "tell": 1}], "learn", "--state", "s") == [{"id": 2, "ok": True}]


def test_a_long_log_that_is_sent_again_counts_once():
    asks = [{"id": id, "ask": {}} for id in range(100_003)]
    *_, first, second = serve([*asks, *asks[:2]], "learn", "--max-pending", 1)
    assert first["code"] == second["code"] == "duplicate_id"


def test_new_keys_need_no_checkpoint_and_survive_a_kill():
    asks = [{"id": id, "ask": {f"k{id}": 1}} for id in range(200)]
    assert len(killed(asks, "learn")) == 200
    after = [{"id": 5, "tell": 3}, {"id": "next", "ask": {"k5": 1}}]
    assert serve(after, "learn", "--state", "s") == serve([*asks, *after], "learn")[-2:]


def test_outcomes_that_never_come_need_attention():
    requests = [request for request in pairs(range(400)) if "ask" in request or request["id"] % 10 == 0]
    *_, report = serve([*requests, {"report": True}], "learn", "--drop", "mail")
    assert "long overdue" in " ".join(report["attention"])
    late = [*list(pairs(range(400)))[::2], *list(pairs(range(200)))[1::2]]
    *_, report = serve([*late, {"report": True}], "learn", "--drop", "mail")
    assert report["attention"] == []


def test_an_ignored_signal_stays_ignored_and_a_client_that_does_not_read_cannot_hold_it():
    command = ["nohup", *COMMAND, "serve", "learn"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        for id in range(2):
            print(json.dumps({"id": id, "ask": {}}), file=process.stdin, flush=True)
            assert "prediction" in process.stdout.readline()
            process.send_signal(signal.SIGHUP)
        # Far more answers than a pipe holds.
        process.stdin.write(lines([{"report": True}] * 1000))
        process.stdin.flush()
        process.stdout.readline()
        process.terminate()
        assert process.wait(timeout=60) == 130
