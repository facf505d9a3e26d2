"""`regretta portfolio`, `regretta provision` and `regretta audit`."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from conftest import call, demands, market, read, refusal, run, write
from scipy import optimize, sparse


def relatives(prices):
    values = prices.drop(columns="date").to_numpy()
    return values[1:] / values[:-1]


def by_the_book(learner, periods):
    """The weights of EG and of ONS, as their papers give them."""
    weights, curvature, pull = [np.ones(3) / 3], np.eye(3), np.zeros(3)
    for period in periods[:-1]:
        gradient = period / (weights[-1] @ period)
        if learner == "eg":
            grown = weights[-1] * np.exp(0.05 * gradient)
            weights.append(grown / grown.sum())
            continue
        curvature, pull = curvature + np.outer(gradient, gradient), pull + 2 * gradient
        root = np.linalg.cholesky(curvature).T
        aim = root @ np.linalg.solve(curvature, pull) / 8
        weights.append(optimize.nnls(np.vstack([root, [1e7] * 3]), [*aim, 1e7])[0])
    return np.array(weights)


@pytest.mark.parametrize("learner", ["eg", "ons"])
def test_the_classic_strategies_follow_their_papers(learner):
    prices = market(200)
    result = run("portfolio", write("prices.csv", prices), "--learner", learner, "--decisions", "d.csv")
    held = read("d.csv")[["oil", "gold", "wheat"]].to_numpy()
    assert held == pytest.approx(by_the_book(learner, relatives(prices)), abs=1e-6)
    assert result["wealth"] == pytest.approx((held * relatives(prices)).sum(1).prod())
    assert (
        result["regret"] <= result["certificate"]["value"] <= result["regret"] + 0.1 * abs(result["regret"])
    )


def test_the_cap_holds_every_day_and_the_volatility_limit_in_the_long_run():
    flags = ["--max-weight", 0.4, "--max-volatility", 0.008, "--decisions", "d.csv"]
    result = run("portfolio", write("prices.csv", market(3000)), *flags)
    held = read("d.csv")
    assert held[["oil", "gold", "wheat"]].max().max() <= 0.4 and held.cash.min() >= 0
    assert 0.95 * 0.008 < result["volatility"] <= 0.008 and result["limit_met"]
    assert result["best_fixed"]["with_costs"]["volatility"] <= 0.008 * (1 + 1e-9)


def test_a_market_that_is_mixed_up_is_refused():
    prices = market(50)
    assert "newest first" in refusal("portfolio", write("m.csv", prices[::-1]))
    assert "--input relatives" in refusal("portfolio", write("m.csv", pd.DataFrame(relatives(prices))))
    assert "--input prices" in refusal("portfolio", write("m.csv", prices), "--input", "relatives")
    for cell in ["0", "", "-1"]:
        assert "line 3, column 2" in refusal("portfolio", write("m.csv", f"a,b\n1,1\n2,{cell}\n3,1\n"))


@pytest.mark.parametrize("command, frame", [("portfolio", market(80)), ("provision", demands(80))])
def test_later_rows_move_no_earlier_decision(command, frame):
    call(command, write("rows.csv", frame[:60]), "--decisions", "short.csv")
    frame.iloc[59:, -1] *= 3
    call(command, write("rows.csv", frame), "--decisions", "long.csv")
    decided = ["oil", "gold", "wheat"] if command == "portfolio" else ["capacity"]
    assert read("long.csv")[decided][:59].equals(read("short.csv")[decided])


def test_the_best_fixed_policy_agrees_with_a_linear_programme():
    frame = demands(1000)
    result = run("provision", write("load.csv", frame), "--period", 24, "--decisions", "d.csv")
    load = frame.load[24:].to_numpy()
    features = np.column_stack([np.ones(976), *(frame.load.shift(lag)[24:] for lag in (1, 2, 3, 24))])
    rows = sparse.bmat([[-features, -sparse.eye(976)], [None, np.ones((1, 976))]])
    limits, ranges = [*-load, 0.01 * load.sum()], [(None, None)] * 5 + [(0, None)] * 976
    least = optimize.linprog([*features.sum(0), *np.zeros(976)], rows, limits, bounds=ranges).fun
    assert result["best_fixed"]["cost"] == pytest.approx(least / load.sum(), rel=1e-6)
    assert result["shortfall"] == pytest.approx((load - read("d.csv").capacity).clip(0).sum() / load.sum())
    assert result["limit_met"] and result["cost"] < 1.1 * result["best_fixed"]["cost"]
    assert result["certificate"]["value"] >= result["regret"]


def test_a_missed_limit_exits_with_3_and_a_bound_on_the_demand_prevents_it():
    frame = demands(500)
    frame.loc[400, "load"] = 5000
    rows = write("load.csv", frame)
    assert "NOT MET" in call("provision", rows).stdout and not run("provision", rows, code=3)["limit_met"]
    assert run("provision", rows, "--max-demand", 5000)["shortfall_guarantee"]["value"] == 0.01
    assert "line 402" in run("provision", rows, "--max-demand", 300, code=3)["shortfall_guarantee"]["reason"]


def test_capacities_in_the_file_are_scored():
    result = run(
        "provision", write("load.csv", "load,ours\n9,0\n10,12\n10,9\n"), "--capacity", "ours", code=3
    )
    assert (result["cost"], result["shortfall"], result["next_capacity"]) == (1.05, 0.05, None)


def test_an_audit_takes_the_certificate_that_fits_what_is_known():
    log = [write("log.csv", "x1,g1\n0,-1\n0,-1\n"), "--set", "ball:1", "--strong-convexity", 1]
    assert 1 <= run("audit", *log)["certificate"]["value"] <= 1 + 1e-12
    for flags, name in [(["--noise", 0.1], "C1"), (["--gradient-bound", 2], "C3")]:
        certificate = run("audit", *log, *flags)["certificate"]
        assert (certificate["name"], certificate["confidence"]) == (name, 0.95) and certificate["value"] > 1


def test_an_audit_names_the_row_that_breaks_an_assumption():
    log = write("log.csv", "x1,g1\n0,1\n0.5,3\n2,1\n")
    for flags, line in [([], "line 4"), (["--gradient-bound", 2], "line 3")]:
        certificate = run("audit", log, "--set", "box:0:1", *flags)["certificate"]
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
    assert "outside the set, by 0.25" in run("audit", *log, 0.24)["certificate"]["reason"]


def test_a_tiny_delta_is_not_certainty():
    audit = ["audit", write("log.csv", "x1,g1\n0,1\n"), "--set", "ball:1", "--noise", 1, "--delta", 1e-17]
    assert run(*audit)["certificate"]["confidence"] < 1
    for arguments in [audit, ["bound", "--delta", 1e-17]]:
        text = call(*arguments).stdout
        assert "99.99999999999999%" in text and "certain" not in text and "100%" not in text


@pytest.mark.parametrize("limits", [[], ["--max-volatility", 0.004, "--max-weight", 0.2]])
def test_a_wide_market_is_solved_and_certified_from_a_small_state(limits):
    random = np.random.default_rng(0)
    moves = 1.002 + random.normal(0, 0.01, (60, 600)) + random.normal(0, 0.02, (60, 1))
    rows = write("wide.csv", pd.DataFrame(moves).add_prefix("asset"))
    flags = ["--input", "relatives", "--learner", "uniform", "--state", "s.json", *limits]
    result = json.loads(call("portfolio", rows, *flags, "--json").stdout)
    assert result["best_fixed"]["gap"] < 1e-6 and Path("s.json").stat().st_size < 300 * 600
    assert result["regret"] <= result["certificate"]["value"] <= result["regret"] + 0.1
