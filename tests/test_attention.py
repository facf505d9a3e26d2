"""What the session notices for every task, and where the findings show."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from conftest import call, run, stream, write
from tasks import NAMES, tasks

LEARN = ["--target", "y", "--drop", "label"]


def days(count):
    return pd.date_range("2024-01-01", periods=count)


@pytest.mark.parametrize("name", NAMES)
def test_skipped_rows_reach_the_warnings_the_summary_and_the_report(name):
    task = tasks(100)[name]
    lines = task.rows.to_csv(index=False).splitlines()
    text = "\n".join(line + ",1,2" * (number > 50) for number, line in enumerate(lines)) + "\n"
    job = [name, write("rows.csv", text), *task.flags.split(), "--on-bad-row", "skip"]
    attention = run(*job, code=None)["attention"]
    assert any("50 of 100 rows were skipped" in finding and "line 52" in finding for finding in attention)
    done = call(*job, "--report", "r.html")
    warnings = [line.removeprefix("warning: ") for line in done.stderr.splitlines() if "warning: " in line]
    assert warnings == attention and "Nothing needs attention" not in " ".join(done.stdout.split())
    assert Path("r.html").read_text().split("<h2>")[1].startswith("Needs attention")


def test_a_served_loss_that_has_risen_is_noticed_with_its_round():
    rows = stream(3000).assign(old=lambda rows: rows.a / 1e6 - 2e4 * rows.b + 0.5 * (rows.c - 2000))
    rows.loc[2400:, "y"] += 3
    attention = run("learn", write("rows.csv", rows), *LEARN, "--served", "old")["attention"]
    (risen,) = [finding for finding in attention if "has risen" in finding]
    assert abs(int(risen.split()[-1]) - 2400) < 100


def test_an_incident_needs_attention_until_it_is_long_over():
    rows = stream(6000)
    rows.loc[200, "a"] = 1e10
    assert "line 202" in run("learn", write("rows.csv", rows[:600]), *LEARN)["attention"][0]
    done = call("learn", write("rows.csv", rows), *LEARN)
    assert "Nothing needs attention" in " ".join(done.stdout.split())
    assert "warning" not in done.stderr and "line 202" in done.stderr


@pytest.mark.parametrize("order", [["day", "sku"], ["sku", "day"]])
def test_several_series_that_are_taken_for_one_are_named_by_their_key(order):
    rows = pd.MultiIndex.from_product([days(50), list("abcd")], names=["day", "sku"]).to_frame(index=False)
    rows["y"] = np.random.default_rng(0).poisson(20, 200)
    attention = run("learn", write("rows.csv", rows.sort_values(order)), "--target", "y")["attention"]
    assert any('"day" repeat' in finding and '"sku"' in finding for finding in attention)


def test_times_that_go_back_are_named_but_many_rows_a_day_are_not():
    rows = stream(300).assign(date=days(300))
    assert "go back" in run("learn", write("rows.csv", rows[::-1]), *LEARN)["attention"][0]
    rows = rows.assign(date=days(30).repeat(10), kind=np.random.default_rng(0).choice(list("xyz"), 300))
    assert run("learn", write("rows.csv", rows), *LEARN)["attention"] == []
