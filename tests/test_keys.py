"""`--by`: each key is a run of its own, in one state."""

import json
import os
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from conftest import COMMAND, call, read, refusal, run, stream, write
from tasks import tasks
from test_http import service
from test_serve import flags_of, lines, requests_of, serve

KEYED = ["learn", "combine", "allocate", "audit"]
STORES = ["north", "south", "east"]
# What a key's result has beside those of a run on its own.
OWN = ["name", "key", "delta"]


def dealt(rows, seed=0):
    """The rows, each in some store. The last store opens late."""
    random = np.random.default_rng(seed)
    is_open = np.arange(len(rows)) > len(rows) // 3
    stores = np.where(is_open, random.integers(0, 3, len(rows)), random.integers(0, 2, len(rows)))
    return rows.assign(store=np.array(STORES)[stores])


def panel(keys, rounds, seed=0):
    rows = stream(keys * rounds, seed).drop(columns="label")
    days = pd.date_range("2020-01-01", periods=rounds).astype(str)
    return rows.assign(day=np.repeat(days, keys), store=np.tile([f"s{key}" for key in range(keys)], rounds))


def lifetime(result):
    return [{name: key[name] for name in ["name", "rounds", "certificate"]} for key in result["keys"]]


@pytest.mark.parametrize("name", KEYED)
def test_a_key_has_the_bits_of_a_run_on_its_own(name):
    task = tasks(2500)[name]
    rows, flags = dealt(task.rows), task.flags.split()
    output = lambda path: [task.output, path] if task.output else []  # noqa: E731
    result = run(name, write("all.csv", rows), *flags, "--by", "store", *output("all.out"), code=None)
    assert [key["name"] for key in result["keys"]] == list(rows.store.unique())
    assert result["rounds"] == sum(key["rounds"] for key in result["keys"]) == len(rows)
    for key in result["keys"]:
        own = rows[rows.store == key["name"]]
        if name == "allocate":
            # Its draws depend on its name, and as the first key it gets 0.29 of the delta.
            arguments = [write("own.csv", own), "--by", "store", "--delta", key["delta"] / 0.29289 * 1.001]
            alone = run(name, *arguments, *flags, *output("own.out"), code=None)["keys"][0]
        else:
            arguments = [write("own.csv", own.drop(columns="store")), "--delta", key["delta"]]
            alone = run(name, *arguments, *flags, *output("own.out"), code=None)
        assert {k: v for k, v in key.items() if k not in OWN} == {
            k: v for k, v in alone.items() if k not in OWN
        }
        if task.output:
            written, expected = read("all.out"), read("own.out").drop(columns="line", errors="ignore")
            assert list(written.store) == list(rows.store)
            assert (
                written[written.store == key["name"]][expected.columns]
                .reset_index(drop=True)
                .equals(expected)
            )


@pytest.mark.parametrize("name", KEYED)
def test_keys_join_a_state_with_its_settings(name):
    task = tasks(600)[name]
    rows, flags = dealt(task.rows), [*task.flags.split(), "--by", "store", "--window", 50]
    whole = run(name, write("all.csv", rows), *flags, "--state", "whole", code=None)
    run(name, write("first.csv", rows[:150]), *flags, "--state", "split", code=None)
    for start, end in [(150, 151), (151, 400), (400, 600)]:
        split = run(
            name, write("next.csv", rows[start:end]), "--state", "split", "--input-id", start, code=None
        )
    assert lifetime(split) == lifetime(whole)
    assert [key["windows"] for key in split["keys"]] == [key["windows"] for key in whole["keys"]]


def test_one_core_gives_the_same_result():
    arguments = ["learn", write("all.csv", panel(30, 200)), "--target", "y", "--by", "store", "--json"]
    pin = lambda: os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])  # noqa: E731
    one = subprocess.run([*COMMAND, *arguments], capture_output=True, text=True, preexec_fn=pin)
    assert one.stdout == call(*arguments).stdout != ""


@pytest.mark.parametrize("kind", ["parquet", "jsonl", "xlsx", "semicolons"])
def test_every_format_gives_the_same_result(kind):
    rows = (
        panel(4, 60).round(3).assign(shelf=lambda rows: rows.index % 2 * 1.0, size=["big", "small", ""] * 80)
    )
    flags = ["--target", "y", "--by", "store,shelf"]
    expected = run("learn", write("clean.csv", rows.astype({"shelf": int})), *flags)
    dated = rows.assign(day=pd.to_datetime(rows.day))
    {
        "parquet": lambda: dated.to_parquet("other"),
        "jsonl": lambda: rows.to_json("other", orient="records", lines=True),
        "xlsx": lambda: dated.to_excel("other.xlsx", index=False) or os.rename("other.xlsx", "other"),
        "semicolons": lambda: rows.to_csv("other", sep=";", decimal=",", index=False),
    }[kind]()
    assert run("learn", "other", *flags) == expected
    assert expected["keys"][1]["key"] == {"store": "s1", "shelf": "1"}


def test_overlapping_exports_count_once_for_each_key():
    rows, flags = panel(5, 80), ["--target", "y", "--by", "store"]
    whole = run("learn", write("all.csv", rows), *flags, "--predictions", "whole.csv", "--state", "whole")
    keeping = [*flags, "--state", "s", "--predictions", "parts.csv", "--append"]
    for start, end in [(0, 123), (60, 251), (60, 251), (249, 400)]:
        result = run("learn", write("part.csv", rows[start:end]), *keeping, "--resume")
    assert lifetime(result) == lifetime(whole)
    assert read("parts.csv").drop(columns="line").equals(read("whole.csv").drop(columns="line"))
    assert "already holds" in refusal("learn", "part.csv", *keeping)
    assert run("learn", "part.csv", *keeping, "--resume") == result


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
def test_a_run_that_is_stopped_ends_as_a_clean_one(stop):
    arguments = [
        "learn",
        write("all.csv", panel(6, 2000)),
        "--target",
        "y",
        "--by",
        "store",
        "--no-hindsight",
    ]
    clean = run(*arguments, "--state", "clean", "--predictions", "clean.csv")
    arguments += ["--state", "s", "--predictions", "out.csv", "--append", "--resume"]
    process = subprocess.Popen(
        [*COMMAND, *arguments, "--checkpoint-every", "0.01"], stdout=subprocess.DEVNULL
    )
    while process.poll() is None and not (Path("out.csv").exists() and Path("out.csv").stat().st_size > 500):
        time.sleep(0.002)
    process.send_signal(stop)
    assert process.wait() != 0
    assert lifetime(run(*arguments)) == lifetime(clean)
    assert Path("out.csv").read_text() == Path("clean.csv").read_text()


def test_the_first_bad_row_is_named_and_loses_nothing():
    rows, flags = panel(3, 40).astype({"y": object}), ["--target", "y", "--by", "store", "--state", "s"]
    run("learn", write("first.csv", rows[:30]), *flags)
    before = Path("s").read_bytes()
    rows.loc[[50, 70], "y"], rows.loc[60, "store"] = "many", ""
    assert 'key "s2": later.csv, line 22, column 4 ("y")' in refusal(
        "learn", write("later.csv", rows[30:]), *flags
    )
    assert Path("s").read_bytes() == before
    result = run("learn", "later.csv", *flags, "--on-bad-row", "skip")
    assert (result["rounds"], result["bad_rows"]) == (117, 3)


@pytest.mark.parametrize(
    ("second", "words"),
    [("North", 'differs from the key "north"'), ("", "the key is missing"), ("x" * 2000, "1024 bytes")],
)
def test_an_unclear_key_is_refused(second, words):
    table = write("rows.csv", f"store,x,y\nnorth,1,2\n{second},2,3\n")
    message = refusal("learn", table, "--target", "y", "--by", "store")
    assert words in message and "line 3" in message


def test_flags_that_do_not_fit_the_keys_are_refused():
    flags = ["learn", write("rows.csv", panel(2, 20)), "--target", "y"]
    run(*flags, "--by", "store", "--drop", "store", "--state", "keyed")
    run(*flags, "--state", "lone")
    assert "which has --by store" in refusal(*flags, "--by", "day", "--state", "keyed")
    assert "which has no keys" in refusal(*flags, "--by", "store", "--state", "lone")
    assert "--delta 0.1 conflicts" in refusal(*flags, "--delta", 0.1, "--state", "keyed")
    assert "names the keys of --by" in refusal(*flags, "--by", "y")
    assert "no --weight, --by" in refusal(*flags, "--by", "store", "--stop-at", 1)
    assert "twice" in refusal(*flags, "--by", "store,STORE")
    assert '"learn by key", not of "combine' in refusal(
        "combine", "rows.csv", "--target", "y", "--state", "keyed"
    )


def test_too_many_keys_are_refused():
    table = write("ids.csv", "id,y\n" + "".join(f"k{row},1\n" for row in range(60_000)))
    message = refusal("learn", table, "--target", "y", "--by", "id")
    assert "line 50002" in message and "limit of 50000" in message


def test_keys_draw_independently():
    rows = pd.DataFrame({"store": ["a", "b"] * 400, "left": 0.5, "right": 0.5})
    run(
        "allocate",
        write("rows.csv", rows),
        "--rewards",
        "left,right",
        "--by",
        "store",
        "--decisions",
        "d.csv",
    )
    actions = read("d.csv").action.to_numpy()
    assert 0.35 < np.mean(actions[::2] == actions[1::2]) < 0.65


def test_the_keys_verdicts_hold_together():
    """No action is better for any key. With the whole delta for each, most tables would show one."""

    def false_verdicts(result):
        return sum(lift["verdict"] in ("better", "worse") for key in result["keys"] for lift in key["lifts"])

    flags, delta, together, apart = ["--action", "arm", "--reward", "won", "--probability", 0.5], 0.5, 0, 0
    for seed in range(6):
        random = np.random.default_rng(seed)
        draws = {"arm": random.choice(["A", "B"], 12_000), "won": random.integers(0, 2, 12_000)}
        table = write("log.csv", pd.DataFrame({"store": np.arange(12_000) % 120, **draws}))
        result = run("audit", table, *flags, "--by", "store", "--delta", delta, code=None)
        assert sum(key["delta"] for key in result["keys"]) < delta
        together += false_verdicts(result) > 0
        for store, rows in list(pd.read_csv(table).groupby("store"))[:100]:
            alone = run(
                "audit",
                write(f"{store}.csv", rows.drop(columns="store")),
                *flags,
                "--delta",
                delta,
                code=None,
            )
            if false_verdicts({"keys": [alone]}):
                apart += 1
                break
    assert together <= 6 * delta < apart


def test_the_summary_and_the_report_name_the_keys_that_need_attention():
    rows = panel(20, 150).replace({"store": {"s7": "<b>=s7"}})
    rows.loc[rows.store == "<b>=s7", "y"] *= 100
    arguments = ["learn", write("rows.csv", rows), "--target", "y", "--by", "store", "--max-loss", 100]
    done, result = call(*arguments, "--report", "page.html"), run(*arguments, code=3)
    assert done.returncode == 3 and done.stdout.startswith('20 keys of "store" have had 3000 rounds in all.')
    assert "1 missed a limit" in " ".join(done.stdout.split()) and result["attention"][0].startswith(
        'key "<b>=s7": '
    )
    assert result["mean_loss"] == pytest.approx(np.mean([key["mean_loss"] for key in result["keys"]]))
    total = sum(key["certificate"]["value"] for key in result["keys"])
    assert total <= result["certificate"]["value"] <= total * (1 + 1e-12)
    page = Path("page.html").read_text()
    assert "<b>=s7" not in page and page.index("=s7") < page.index("s19")


def test_predict_uses_each_key_s_model():
    rows = panel(3, 100).drop(columns="day")
    run(
        "learn",
        write("all.csv", rows[:270]),
        "--target",
        "y",
        "--by",
        "store",
        "--interval",
        0.8,
        "--state",
        "s",
    )
    run("predict", write("new.csv", rows[270:]), "--state", "s", "--predictions", "all.out")
    for store, own in rows.groupby("store"):
        own = own.drop(columns="store")
        run("learn", write("own.csv", own[:90]), "--target", "y", "--interval", 0.8, "--state", store)
        alone = run("predict", write("new.csv", own[90:]), "--state", store)
        written = read("all.out").query("store == @store")
        assert (list(written.prediction), list(written.upper)) == (alone["predictions"], alone["upper"])
    assert 'the state has no key "s9"' in refusal(
        "predict", write("new.csv", rows.assign(store="s9")), "--state", "s"
    )


def test_a_damaged_key_is_named():
    run("learn", write("all.csv", panel(3, 20)), "--target", "y", "--by", "store", "--state", "s")
    state = json.loads(Path("s").read_text())
    head, tail = Path("s").read_text().rsplit('"skipped_rows":0', 1)
    assert len(state["keys"]) == 3
    write("s", head + '"skipped_rows":1' + tail)
    assert 'key "s2": the state does not match its checksum' in refusal("predict", "all.csv", "--state", "s")


def keyed_requests(name, rounds):
    task = tasks(rounds)[name]
    task = task._replace(rows=dealt(task.rows))
    return task, list(requests_of(task)), [*flags_of(name, task), "--by", "store"]


@pytest.mark.parametrize("name", KEYED)
def test_a_service_gives_each_key_the_result_of_a_replay(name):
    task, requests, flags = keyed_requests(name, 150)
    *answers, report = serve([*requests, {"report": True}], *flags)
    assert not [answer for answer in answers if "error" in answer]
    assert lifetime(report) == lifetime(run(name, write("rows.csv", task.rows), *flags[1:], code=None))


@pytest.mark.parametrize("name", KEYED)
def test_whatever_a_key_was_answered_survives_a_kill(name):
    _, requests, flags = keyed_requests(name, 90)
    *expected, report = serve([*requests, {"report": True}], *flags)
    answers = []
    for end in [7, 50, 121]:
        # After the first start the state has the settings, also for the store that opens late.
        command = [*COMMAND, "serve", *(flags[:1] if answers else flags), "--state", "s"]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
            process.stdin.write(lines(requests[len(answers) : end]))
            process.stdin.flush()
            answers += [json.loads(process.stdout.readline()) for _ in range(end - len(answers))]
            process.kill()
    *rest, last = serve([*requests[len(answers) :], {"report": True}], name, "--state", "s")
    assert (answers + rest, lifetime(last)) == (expected, lifetime(report))


def test_an_id_is_one_for_all_keys():
    def ask(id, store):
        return {"id": id, "ask": {"x": 1, "store": store}}

    requests = [
        ask(1, "a"),
        ask(1, "b"),
        {"id": 1, "tell": 2},
        {"id": 1, "tell": 2},
        ask(1, "b"),
        {"id": 9, "tell": 2},
    ]
    requests += [{"id": 2, "ask": {"x": 1}}, {"id": 2, "ask": {"x": [], "store": "c"}}]
    requests += [ask(3, "a"), ask(4, "b"), ask(5, "b"), {"id": 3, "tell": 1}, {"report": True}]
    *answers, report = serve(requests, "learn", "--by", "store", "--max-pending", 2)
    assert [answer.get("code") for answer in answers] == [
        *[None, "duplicate_id", None, "ended_id", "duplicate_id", "unknown_id"],
        *["bad_input", "bad_input", None, None, None, "ended_id"],
    ]
    assert answers[1]["pending"] == {"prediction": answers[0]["prediction"]}
    assert [key["name"] for key in report["keys"]] == ["a", "b"] and "1 decision(s) were given up" in report[
        "attention"
    ][0]


def test_a_checkpoint_that_is_written_among_requests_is_of_one_moment():
    rows = panel(150, 8).drop(columns="day")
    requests, flags = list(requests_of(tasks(2)["learn"]._replace(rows=rows))), ["learn", "--by", "store"]
    with service(*flags, "--state", "s", "--checkpoint-every", 0) as client:
        for start in range(0, len(requests), 7):
            client.post(requests[start : start + 7])
        report = client.report()
        assert client.metrics()['rounds_total{key="s149"}'] == 8
    head, *journal = Path("s").read_text().splitlines()
    assert len(json.loads(head)["keys"]) > 1 and len(journal) < len(requests) - 1
    assert lifetime(serve([{"report": True}], "learn", "--state", "s")[0]) == lifetime(report)


def test_a_key_is_one_however_its_accents_and_its_dates_are_written():
    rows = [
        f"{name},{day},{y}"
        for y, name, day in [(1, "caf\u00e9", "2024-01-31"), (2, "cafe\u0301", "31.01.2024")]
    ]
    result = run(
        "learn", write("rows.csv", "\n".join(["shop,day,y", *rows])), "--target", "y", "--by", "shop,day"
    )
    assert [(key["name"], key["rounds"]) for key in result["keys"]] == [("caf\u00e9, 2024-01-31", 2)]


def test_the_total_covers_a_key_whose_rewards_have_not_come():
    requests = [{"id": id, "ask": {"store": "slow" if id else "quick"}} for id in range(200)]
    *_, report = serve(
        [*requests, {"id": 0, "tell": 1}, {"report": True}], "allocate", "--actions", "x,y", "--by", "store"
    )
    assert report["certificate"]["value"] >= report["keys"][1]["certificate"]["value"] > 50


def test_the_mean_loss_follows_the_rows_weights():
    rows = panel(2, 50).assign(w=[1, 30] * 50)
    flags = ["--target", "y", "--weight", "w", "--by", "store", "--predictions", "p.csv"]
    result = run("learn", write("rows.csv", rows), *flags)
    assert result["mean_loss"] == pytest.approx(np.average(read("p.csv").loss, weights=rows.w))


def test_lifts_over_different_baselines_need_attention():
    log = write("log.csv", pd.DataFrame({"store": list("ns") * 20, "arm": list("ABBA") * 10, "won": 1}))
    flags = ["audit", log, "--action", "arm", "--reward", "won", "--probability", 0.5, "--by", "store"]
    assert "different baselines" in " ".join(run(*flags, code=None)["attention"])
    assert "different baselines" not in " ".join(run(*flags, "--baseline", "A", code=None)["attention"])
