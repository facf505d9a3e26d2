"""Late outcomes, outside predictions, windows and the warnings that ask for action."""

from pathlib import Path

import numpy as np
import pytest
from conftest import call, read, run, stream, write

LEARN = ["--target", "y", "--drop", "label"]


def least_loss(rows):
    features = np.column_stack([np.ones(len(rows)), (rows[["a", "b", "c"]] - [0, 0, 2000]) / [1e6, 1e-4, 1]])
    return np.linalg.lstsq(features, rows.y)[1][0]


@pytest.mark.parametrize(("flags", "first_affected"), [([], 51), (["--delay", 7], 58), (["--batch", 20], 60)])
def test_a_target_is_not_used_before_it_is_known(flags, first_affected):
    rows = stream(100)
    run("learn", write("rows.csv", rows), *LEARN, *flags, "--predictions", "p.csv")
    rows.loc[50, "y"] += 1
    result = run("learn", write("rows.csv", rows), *LEARN, *flags, "--predictions", "q.csv")
    served = read("q.csv").prediction
    assert np.flatnonzero(read("p.csv").prediction != served)[0] == first_affected
    assert result["mean_loss"] == pytest.approx(((served - rows.y) ** 2).mean())
    assert ("still unknown" in result["scored"]) == bool(flags)


def test_each_window_of_outside_predictions_has_its_own_certificate():
    rows = stream(300).assign(old=lambda rows: rows.a / 1e6)
    rows.loc[150:, "y"] *= -1
    flags = [*LEARN, "--served", "old", "--window", 100, "--state", "s"]
    run("learn", write("first.csv", rows[:130]), *flags)
    result = run("learn", write("second.csv", rows[130:]), *flags)
    assert "elsewhere" in result["scored"]
    assert [window["first_round"] for window in result["windows"]] == [1, 101, 201]
    for stretch in [*result["windows"], result["this_run"]]:
        part = rows[stretch["first_round"] - 1 :][: stretch["rounds"]]
        paid = ((part.old - part.y) ** 2).sum()
        assert stretch["mean_loss"] == pytest.approx(paid / len(part))
        assert stretch["certificate"]["value"] == pytest.approx(paid - least_loss(part))
    assert result["this_run"]["rounds"] == 170


def test_a_new_length_ends_the_open_window():
    rows = stream(100)
    run("learn", write("first.csv", rows[:60]), *LEARN, "--state", "s")
    result = run("learn", write("second.csv", rows[60:]), "--state", "s", "--window", 25)
    assert [window["rounds"] for window in result["windows"]] == [60, 25, 15]


def test_a_bad_night_is_not_hidden_by_the_rest_of_its_window():
    rows = stream(820).assign(old=9.0)
    run("learn", write("past.csv", rows[:800].drop(columns="old")), *LEARN, "--state", "s")
    done = call("learn", write("night.csv", rows[800:]), "--state", "s", "--served", "old", "--max-loss", 10)
    assert done.returncode == 3 and "801 to 820" in done.stdout


def test_only_the_latest_windows_are_kept_but_max_loss_sees_all():
    rows = stream(500)
    rows.loc[30, "y"] = 40
    result = run("learn", write("rows.csv", rows), *LEARN, "--window", 2, "--max-loss", 300, code=3)
    assert len(result["windows"]) == 200 and max(window["mean_loss"] for window in result["windows"]) < 300


def test_a_broken_column_is_named_marks_its_window_and_fails_the_nightly_job():
    rows = stream(1200)
    flags = [*LEARN, "--window", 200, "--state", "s"]
    run("learn", write("past.csv", rows[:800]), *flags)
    night = rows[800:].assign(a=lambda rows: 1000 * rows.a)
    night["old"] = night.a / 1e6 - 2e4 * night.b
    done = call(
        "learn", write("night.csv", night), *flags, "--served", "old", "--max-loss", 5, "--report", "r.html"
    )
    assert done.returncode == 3
    assert 'line 2, column 1 ("a")' in done.stderr and "Needs attention" in " ".join(done.stdout.split())
    assert "what was unusual" in Path("r.html").read_text()
    # The limit is on this run's windows alone.
    windows = run("learn", write("none.csv", rows[:0]), *flags, "--max-loss", 5)["windows"]
    assert [window["incidents"] for window in windows[3:5]] == [[], ['column "a" left its past range']]


def test_a_column_that_goes_blank_and_a_baseline_that_wins_are_warned_of():
    rows = stream(400).assign(old=5.0)
    rows.loc[200:, "b"] = np.nan
    warnings = call("learn", write("rows.csv", rows), *LEARN, "--served", "old").stderr
    assert 'line 211, column 2 ("b")' in warnings and "gone blank" in warnings
    assert "beat the served predictions" in warnings


def test_a_quiet_stream_needs_no_attention_and_a_label_gets_a_hint():
    rows = write("rows.csv", stream(2000))
    done = call("learn", rows, *LEARN)
    assert done.stderr == "" and "Nothing needs attention" in " ".join(done.stdout.split())
    assert "--loss logistic" in call("learn", rows, "--target", "label").stderr
