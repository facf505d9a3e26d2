"""`regretta audit` on a log of gradients."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from conftest import call, run, write


def test_an_audit_takes_the_certificate_that_fits_what_is_known():
    log = [write("log.csv", "x1,g1\n0,-1\n0,-1\n"), "--set", "ball:1", "--strong-convexity", 1]
    assert 1 <= run("audit", *log)["certificate"]["value"] <= 1 + 1e-12
    for flags, name in [(["--noise", 0.1], "C1"), (["--gradient-bound", 2], "C3")]:
        certificate = run("audit", *log, *flags)["certificate"]
        assert (certificate["name"], certificate["confidence"]) == (name, 0.95) and certificate["value"] > 1


def test_a_report_lists_each_windows_bound_once_rounded_up_and_with_its_confidence():
    log = [write("log.csv", "x1,g1\n0,1.00001\n0,1.00001\n"), "--set", "ball:1", "--window", 1]

    def cells(*flags):
        run("audit", *log, *flags, "--report", "r.html")
        return re.findall(r"<td[^>]*>([^<]*)</td>", Path("r.html").read_text(encoding="utf-8"))

    assert cells()[:4] == ["2 to 2", "1.0001 with certainty", "1 to 1", "1.0001 with certainty"]
    second, first = cells("--noise", 0.1)[1:4:2]
    assert first.endswith(" with probability 97.5%") and second.endswith(" with probability 99.166%")


def test_an_audit_names_the_row_that_breaks_an_assumption():
    log = write("log.csv", "x1,g1\n0,1\n0.5,3\n2,1\n")
    for flags, line in [([], "line 4"), (["--gradient-bound", 2], "line 3")]:
        certificate = run("audit", log, "--set", "box:0:1", *flags, code=3)["certificate"]
        assert certificate["value"] is None and line in certificate["reason"]


def test_an_audit_reports_how_the_constraints_stand():
    header = "x1,g1,q1,q1_g1\n"
    result = run("audit", write("log.csv", header + "0,-1,-0.5,1\n0.75,-1,0.25,1\n"), "--set", "box:0:1")
    assert result["limits"]["worst_round"] == 0.25 and result["certificate"]["value"] == pytest.approx(
        0.25, abs=1e-4
    )
    assert run("audit", write("log.csv", header + "0,-1,1,1\n"), "--set", "box:0:1", code=3)["limits"][
        "infeasible"
    ]


def test_constraints_that_cancel_bind_nothing():
    header = "x1,g1,q1,q1_g1\n"
    log = write("log.csv", header + "0,-1,0,0.1\n" * 3 + "0,-1,0,-0.1\n" * 3)
    assert 6 <= run("audit", log, "--set", "box:0:1")["certificate"]["value"] <= 6 + 1e-9
    result = run(
        "audit", write("log.csv", header + "0.1,-1,0.01,0.1\n0.2,-1,-0.02,-0.1\n"), "--set", "box:0:1"
    )
    assert not result["limits"]["infeasible"] and result["certificate"]["value"] == pytest.approx(1.7)


@pytest.mark.parametrize(
    "values, total", [(["0.1", "0.2", "-0.3"], 0), (["1e20", "5", "-1e20"], 5), (["1e-30", "0"], 1e-30)]
)
def test_a_constraints_total_is_that_of_its_decimals(values, total):
    log = write("log.csv", "x1,g1,q1,q1_g1\n" + "".join(f"1,1,{value},9\n" for value in values))
    result = run("audit", log, "--set", "box:0:1", code=3 if total else 0)
    assert result["limits"]["totals"] == [total] and result["limit_met"] == (total == 0)


def test_a_decision_within_the_tolerance_is_paid_for():
    log = [write("log.csv", "x1,g1\n1.25,4\n"), "--set", "box:0:1", "--tolerance"]
    certificate = run("audit", *log, 0.25)["certificate"]
    assert certificate["value"] >= 5 and "within 2.5e-1 of the set" in str(certificate["assumptions"])
    assert "outside the set, by 0.25" in run("audit", *log, 0.24, code=3)["certificate"]["reason"]


def test_a_tiny_delta_is_not_certainty():
    audit = ["audit", write("log.csv", "x1,g1\n0,1\n"), "--set", "ball:1", "--noise", 1, "--delta", 1e-17]
    assert run(*audit)["certificate"]["confidence"] < 1
    for arguments in [audit, ["bound", "--delta", 1e-17]]:
        text = call(*arguments).stdout
        assert "99.99999999999999%" in text and "certainty" not in text and "100%" not in text


def test_losses_that_were_fixed_in_advance_get_a_tighter_certificate():
    rows = "".join(f"{0.1 * (-1) ** row},{0.1 * (-1) ** row + 0.3 * (row % 3 - 1)}\n" for row in range(3000))
    audit = [
        "audit",
        write("log.csv", "x1,g1\n" + rows),
        "--set",
        "ball:1",
        "--strong-convexity",
        1,
        "--noise",
        0.3,
    ]
    adaptive, fixed = run(*audit)["certificate"], run(*audit, "--one-comparator")["certificate"]
    assert (adaptive["name"], fixed["name"]) == ("C1", "C2") and 15 < fixed["value"] < adaptive["value"]


@pytest.mark.parametrize("flags", [[], ["--noise", 0.5], ["--gradient-bound", 9]], ids=str)
def test_the_lifetime_certificate_does_not_depend_on_the_windows(flags):
    rows = np.random.default_rng(0).uniform(-0.5, 0.5, (300, 4)) + np.array([0, 3, -1, 1])
    log = write("log.csv", pd.DataFrame(rows, columns=["x1", "g1", "q1", "q1_g1"]))
    flags = ["--set", "ball:1", "--strong-convexity", 0.5, *flags]
    whole, cut = (run("audit", log, *flags, "--window", rounds) for rounds in (300, 7))
    assert cut["certificate"]["value"] == pytest.approx(whole["certificate"]["value"], rel=1e-9)
    assert cut["limits"]["totals"] == whole["limits"]["totals"]
