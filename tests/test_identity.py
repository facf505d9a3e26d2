"""A row counts once, however the exports overlap or were saved."""

import json
import random
import resource
import shutil
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from conftest import COMMAND, call, market, read, refusal, run, stream, write
from tasks import NAMES, tasks

RESUME = ["--state", "s", "--resume"]
AUDIT = ["--action", "page", "--reward", "won", "--probability", "0.5"]


def timed(rows):
    """Hourly rows with few digits, which every format keeps."""
    hours = pd.date_range("2024-01-01", periods=len(rows), freq="h")
    return rows.drop(columns="date", errors="ignore").round(6).assign(time=hours)


def learn(rows, *flags, **options):
    return run("learn", write("rows.csv", rows), "--target", "y", *RESUME, *flags, **options)


def refused(rows, *flags):
    return refusal("learn", write("rows.csv", rows), "--target", "y", *flags)


def trial(rows, seed=0):
    draws = np.random.default_rng(seed).random((2, rows))
    return pd.DataFrame({"page": np.where(draws[0] < 0.5, "old", "new"), "won": (draws[1] < 0.1) * 1})


def export(rows, chance):
    """Saves the rows in one of the ways that people do."""
    rows = rows[chance.sample(list(rows.columns), len(rows.columns))]
    match chance.randrange(6):
        case 0:
            rows.to_parquet("part.parquet", index=False)
            return "part.parquet"
        case 1:
            rows.to_json("part.jsonl", orient="records", lines=True, date_format="iso", double_precision=6)
            return "part.jsonl"
        case 2:
            rows.to_csv("part.csv", sep=";", decimal=",", index=False, lineterminator="\r\n")
        case 3:
            rows.to_csv("part.csv", date_format="%Y-%m-%dT%H:%M:%SZ", float_format="%.8f")
        case 4:
            write("part.csv", rows.to_csv(index=False).rstrip())
        case _:
            write("part.csv", rows)
    return "part.csv"


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("name", NAMES)
def test_overlapping_exports_with_kills_end_as_one_clean_run(name, seed):
    task, chance = tasks(500)[name], random.Random(f"{name} {seed}")
    rows = timed(task.rows)

    def job(file, folder):
        Path(folder).mkdir(exist_ok=True)
        output = [task.output, f"{folder}/out.csv", "--append"] if task.output else []
        return [name, file, *task.flags.split(), *output, "--state", f"{folder}/s", "--resume", "--window=60"]

    clean = run(*job(write("all.csv", rows), "clean"), code=None)
    # The first export settles the order of the columns.
    done = 40
    run(*job(write("first.csv", rows[:done]), "cut"), code=None)
    while done < len(rows):
        start, done = chance.randint(max(done - 150, 0), done), done + chance.randint(10, 130)
        file = export(rows[start:done], chance)
        if chance.random() < 0.5:
            with subprocess.Popen([*COMMAND, *job(file, "cut"), "--checkpoint-every=0"]) as process:
                time.sleep(chance.uniform(0.01, 0.1))
                process.send_signal(chance.choice([signal.SIGKILL, signal.SIGTERM]))
        last = run(*job(file, "cut"), code=None)
        assert not [finding for finding in last["attention"] if "row(s)" in finding]
    assert (last["rounds"], last[task.measure]) == (clean["rounds"], clean[task.measure])
    if task.output:
        # Where a row stood in its file, and how its time was spelt, are the export's own.
        own = ["line", "time", "date"]
        cut, whole = (
            read(f"{folder}/out.csv").drop(columns=own, errors="ignore") for folder in ("cut", "clean")
        )
        pd.testing.assert_frame_equal(cut, whole)


def test_a_new_column_or_a_frame_changes_no_row():
    import regretta

    rows = timed(stream(240))
    learn(rows[:200])
    assert learn(rows[:220].assign(extra=1.5))["rounds"] == 220
    assert regretta.learn(rows, target="y", state="s", resume=True).rounds == 240


def test_a_changed_row_and_a_late_row_are_named_once_and_none_counts_twice():
    rows = timed(stream(240))
    learn(rows[:200].drop(index=50))
    rows.loc[2, "y"] += 1
    result = learn(rows[:220])
    assert result["rounds"] == 220
    changed, late = result["attention"]
    assert "1 row(s) have changed" in changed and "line 4" in changed
    assert "1 row(s) came late" in late and "line 52" in late
    result = learn(rows)
    assert (result["rounds"], result["attention"]) == (240, [])


def test_daily_files_and_then_one_with_both():
    rows = timed(stream(72))
    for part in [rows[:24], rows[24:48], rows[:48], rows[:24], rows]:
        result = learn(part)
    assert result["mean_loss"] == run("learn", "rows.csv", "--target", "y")["mean_loss"]


def test_a_log_with_only_dates_is_audited_nightly_as_its_last_rows():
    log = trial(2000).assign(day=pd.Timestamp("2024-01-01") + pd.to_timedelta(np.arange(2000) // 300, "D"))
    for end in range(500, 2001, 250):
        result = run("audit", write("log.csv", log[max(end - 900, 0) : end]), *AUDIT, *RESUME)
    assert result["rounds"] == 2000 and result["attention"] == []


def test_rows_of_one_date_may_come_in_several_files():
    log = trial(600).assign(day="2024-01-01")
    for part in [log[:200], log[:200], log[200:400], log[200:400], log[200:600]]:
        result = run("audit", write("log.csv", part), *AUDIT, *RESUME)
    assert result["rounds"] == 600


def test_ids_tell_rows_apart_in_any_order_and_are_no_feature():
    rows = stream(120).assign(order=[20240101123456789000 + id for id in range(120)])
    learn(rows[:80], "--id", "order")
    result = learn(pd.concat([rows[60:], rows[:10], rows[100:]]))
    assert result["rounds"] == 120 and result["attention"] == []
    assert result["mean_loss"] == run("learn", write("all.csv", stream(120)), "--target", "y")["mean_loss"]
    assert "1 row(s) have changed" in learn(rows[5:6].assign(y=0))["attention"][0]


def test_a_counter_is_a_time_only_on_the_users_word():
    rows = stream(60).assign(day=[*range(30)] * 2)
    learn(rows[:30])
    assert learn(rows[30:])["rounds"] == 60
    Path("s").unlink()
    rows = stream(60).assign(step=range(60))
    learn(rows[:40], "--time", "step")
    assert learn(rows[35:])["rounds"] == 60


def test_dates_that_are_only_data_tell_no_rows_apart():
    days = pd.to_timedelta(np.random.default_rng(0).integers(0, 50, 200), "D")
    rows = stream(200).assign(born=pd.Timestamp("1990-01-01") + days)
    learn(rows[:100], "--drop", "born")
    result = learn(rows[100:])
    assert (result["rounds"], result["attention"]) == (200, [])


def test_dates_whose_order_shows_only_later():
    rows = stream(20).assign(date=pd.date_range("2024-01-01", periods=20).strftime("%m/%d/%Y"))
    learn(rows[:10], "--drop", "date")
    result = learn(rows[5:])
    assert (result["rounds"], result["attention"]) == (20, [])


def test_with_no_time_or_id_what_cannot_be_told_is_refused_and_a_name_settles_it():
    def day(value):
        return pd.DataFrame({"y": [value]})

    learn(day(9))
    learn(day(10))
    assert "--input-id" in refused(day(9), *RESUME)
    for name, value in [("wed", 9), ("thu", 10), ("fri", 9), ("fri", 9)]:
        result = learn(day(value), "--input-id", name)
    assert result["rounds"] == 5


def test_a_new_day_that_begins_as_the_last_did_is_new():
    quiet = pd.DataFrame({"page": ["old", "new"] * 3 + ["old"] * 3, "won": 0})
    for seed in range(2):
        result = run("audit", write("log.csv", pd.concat([quiet, trial(300, seed)])), *AUDIT, *RESUME)
    assert result["rounds"] == 618


@pytest.mark.parametrize("rows", [stream(300), trial(3000).rename(columns={"won": "y"})])
def test_with_no_time_or_id_an_overlap_or_a_corrected_row_is_refused(rows):
    cut = 2 * len(rows) // 3
    learn(rows[:cut])
    assert "--skip-rows" in refused(rows[cut // 2 :], *RESUME)
    assert "--skip-rows" in refused(rows.assign(y=rows.y + (rows.index == 2)), *RESUME)
    assert learn(rows[rows.columns[::-1]])["rounds"] == len(rows)


@pytest.mark.parametrize("rows", [stream(30), timed(stream(30))])
def test_without_resume_a_repeat_is_refused_unless_it_is_asked_for(rows):
    run("learn", write("rows.csv", rows), "--target", "y", "--state", "s")
    assert "--again" in refused(rows, "--state", "s")
    assert run("learn", "rows.csv", "--state", "s", "--again")["rounds"] == 60


def test_a_mistyped_year_is_named_and_there_is_a_way_on():
    prices = market(60)
    first = prices[:30].copy()
    first.loc[29, "date"] = pd.Timestamp("2042-01-30")
    run("portfolio", write("first.csv", first), *RESUME, code=None)
    message = refusal("portfolio", write("next.csv", prices[30:45]), *RESUME)
    assert "2042-01-30" in message and "--again" in message
    run("portfolio", "next.csv", "--state", "s", "--again", code=None)
    result = run("portfolio", write("last.csv", prices[40:]), *RESUME, code=None)
    assert result["wealth"] == run("portfolio", write("all.csv", prices), code=None)["wealth"]


def test_a_retry_has_the_same_exit_code_and_the_same_output():
    job = ["learn", write("rows.csv", timed(stream(50))), "--target", "y", *RESUME, "--max-loss", 0.01]
    first = call(*job, "--predictions", "p.csv")
    written = Path("p.csv").read_bytes()
    for _ in range(2):
        again = call(*job, "--predictions", "p.csv")
        assert (again.returncode, again.stdout, Path("p.csv").read_bytes()) == (3, first.stdout, written)


def test_a_last_line_with_no_ending_counts_once():
    rows = timed(stream(60))
    assert learn(rows[:20].to_csv(index=False).rstrip())["rounds"] == 20
    assert learn(rows[:30].to_csv(index=False).rstrip())["this_run"]["rounds"] == 10
    assert learn(rows[30:])["rounds"] == 60


def test_after_a_full_disk_or_a_backup_no_output_row_stands_twice():
    rows, flags = timed(stream(3000)), ["--predictions", "p.csv", "--append", "--window", "5"]
    learn(rows[:5], *flags)
    shutil.copy("s", "backup")
    limit = 2 * Path("s").stat().st_size

    def fill_the_disk():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))

    job = [*COMMAND, "learn", write("rows.csv", rows[:200]), *RESUME, *flags, "--checkpoint-every=0"]
    assert subprocess.run(job, preexec_fn=fill_the_disk).returncode == 2
    learn(rows[:200], *flags)
    assert read("p.csv")["round"].tolist() == list(range(1, 201))
    shutil.copy("backup", "s")
    assert "rounds up to 200" in refused(rows[:200], *RESUME, *flags)
    assert len(read("p.csv")) == 200 and json.loads(Path("s").read_text())


def test_the_time_of_an_export_does_not_make_its_rows_new():
    rows = tasks(60)["learn"].rows.assign(day=pd.date_range("2024-01-01", periods=60).astype(str))
    flags = ["--target", "y", "--drop", "exported_at", "--state", "s", "--resume"]
    for stamp, part in [("2024-02-10", rows[:40]), ("2024-03-01", rows[20:])]:
        result = run(
            "learn", write("rows.csv", part.assign(exported_at=stamp)[["exported_at", *rows]]), *flags
        )
    assert result["rounds"] == 60
