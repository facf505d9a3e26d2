"""`audit` leads from a log to a decision, for experiments as they come."""

from fractions import Fraction
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from conftest import call, run, write

import regretta

A = ["--action", "a", "--reward", "r"]
EVEN = [*A, "--probability", 0.5]


def trial(rounds, rates, shares=None, seed=0):
    random = np.random.default_rng(seed)
    drawn = random.choice(len(rates), rounds, p=shares)
    won = 1 * (random.random(rounds) < np.take(list(rates.values()), drawn))
    return pd.DataFrame({"a": np.take(list(rates), drawn), "r": won})


def audit(log, *flags, code=0):
    return run("audit", write("log.csv", log), *flags, code=code)


def words(*flags):
    return " ".join(call("audit", "log.csv", *flags).stdout.split())


def width(result):
    return result["lifts"][0]["upper"] - result["lifts"][0]["lower"]


def t_width(log):
    groups = log.groupby("a").r
    return 2 * 1.96 * np.sqrt((groups.var() / groups.size()).sum())


def test_the_summary_leads_with_the_decision():
    log = trial(40_000, {"test": 0.02, "control": 0.01})
    result = audit(log, *EVEN)
    (lift,), means = result["lifts"], log.groupby("a").r.mean()
    assert (lift["name"], lift["baseline"], lift["verdict"]) == ("test", "control", "better")
    assert (result["best"], result["ruled_out"]) == ("test", ["control"])
    assert lift["lower"] < 0.01 < lift["upper"] and lift["relative"]["lower"] < 1 < lift["relative"]["upper"]
    assert lift["estimate"] == pytest.approx(means.test - means.control)
    text = words(*EVEN, "--report", "r.html")
    assert text.startswith('"test" is better than "control": over 40000 rounds it earned 0.00')
    assert (
        "relative lifts hold together with probability 90%" in text
        and "no difference" in Path("r.html").read_text()
    )
    (other,) = audit(log, *EVEN, "--baseline", "test")["lifts"]
    assert (other["verdict"], other["lower"], other["upper"]) == ("worse", -lift["upper"], -lift["lower"])


@pytest.mark.parametrize("rate", [0.002, 0.02, 0.1, 0.5])
def test_two_arms_are_at_most_185_percent_of_a_t_test(rate):
    logs = [trial(100_000, {"A": rate, "B": rate}, seed=seed) for seed in range(3)]
    assert np.mean([width(audit(log, *EVEN)) / t_width(log) for log in logs]) <= 1.85


def test_capped_revenue_is_at_most_twice_a_t_test_and_the_statement_names_the_cap():
    log = trial(100_000, {"A": 0.03, "B": 0.03})
    log["r"] = log.r * np.random.default_rng(1).lognormal(3.5, 1, len(log)).round(2)
    flags = [*EVEN, "--cap", 300, "--default-reward", 0]
    result = audit(log.assign(r=log.r.replace(0, np.nan)), *flags)
    assert width(result) <= 2 * t_width(log.assign(r=log.r.clip(upper=300)))
    assert result["mean_reward"] == pytest.approx(log.r.clip(upper=300).mean())
    assert "counting at most 300 a round, counting a blank as 0" in words(*flags)


def test_a_good_covariate_beats_the_t_test():
    log, random = trial(20_000, {"A": 0, "B": 0}), np.random.default_rng(1)
    log["before"] = random.normal(size=len(log))
    log["r"] = (0.5 + 0.1 * log.before + 0.05 * random.normal(size=len(log))).clip(0, 1)
    assert width(audit(log, *EVEN, "--covariates", "before")) < t_width(log)
    assert "part of the draw or its outcome" in call("audit", "log.csv", *EVEN, "--covariates", "r").stderr


def test_a_margin_and_the_rounds_still_needed():
    log = trial(20_000, {"A": 0.1, "B": 0.105})
    (lift,) = audit(log, *EVEN)["lifts"]
    assert lift["verdict"] == "undecided" and lift["estimated_rounds_needed"] > 0
    assert "an estimate and no guarantee" in words(*EVEN)
    (lift,) = audit(log, *EVEN, "--margin", 0.04)["lifts"]
    assert (lift["verdict"], lift["estimated_rounds_needed"]) == ("equivalent", None)


def test_a_tie_at_the_top_still_rules_out_the_rest():
    result = audit(trial(9000, {"ctl": 0.1, "B": 0.17, "C": 0.17}), *A, "--probability", "1/3")
    assert (result["best"], result["ruled_out"]) == (None, ["ctl"])


def test_an_arm_that_is_still_to_come_could_be_the_best():
    log = pd.DataFrame({"a": list("ABABBABAAB") * 2}).assign(r=lambda log: 1 * (log.a == "B"))
    assert audit(log, *A, "--probability", "A=0.49,B=0.49,C=0.02")["best"] is None


@pytest.mark.parametrize(
    "flags, complaint",
    [
        (["--probability", 0.33], "1/3"),
        (["--probability", "A=0.33,B=0.33,C=0.33"], "sum to 1"),
        (["--probability", 0.5, "--actions", "A,B,C"], "even split"),
        (["--probability", "A=1,B=0"], "no probability"),
        (["--probability", 0.5, "--baseline", "Z"], "no action"),
        (["--probability", 0.5, "--cost", "r"], "not both"),
        (["--probability", 0.5, "--default-reward", 2], "outside the range"),
        (["--probability", 0.5, "--margin", 0], "positive"),
        (["--probability", 0.5, "--cap", 0], "above 0"),
    ],
)
def test_what_cannot_be_so_is_refused(flags, complaint):
    done = call("audit", write("log.csv", trial(50, {"A": 0.1, "B": 0.1})), *A, *flags)
    assert done.returncode == 2 and complaint in done.stderr


def test_broken_draws_withdraw_the_lifts():
    log = trial(9000, {"A": 0.1, "B": 0.3, "C": 0.1})
    for broken in [log, log[log.a != "C"].sort_values("a")]:
        result = audit(broken, *EVEN, code=3)
        assert (result["best"], result["ruled_out"]) == (None, []) and result["lifts"]
        assert all(lift[key] is None for lift in result["lifts"] for key in ["lower", "upper", "verdict"])


def test_an_uneven_split_a_ramp_and_costs():
    log = trial(20_000, {"control": 0.1, "test": 0.16}, [0.9, 0.1])
    assert audit(log, *A, "--probability", "control=0.9,test=0.1")["best"] == "test"
    costs = ["--action", "a", "--cost", "r", "--probability", "control=9/10,test=1/10"]
    assert audit(log, *costs)["best"] == "control" and "it cost 0.0" in words(*costs)
    parts = [
        trial(8000, {"A": 0.02, "B": 0.05}, [1 - p, p], n).assign(pa=1 - p, pb=p)
        for n, p in enumerate([0.1, 0.5])
    ]
    ramp = pd.concat(parts).assign(p=lambda log: np.where(log.a == "A", log.pa, log.pb))
    each = audit(ramp, *A, "--probability", "A=pa,B=pb")
    assert each["best"] == "B"
    assert width(audit(ramp, *A, "--probability", "p", "--actions", "A,B")) == pytest.approx(width(each))
    assert width(audit(ramp, *A, "--probability", "p")) > 2 * width(each)
    assert "to narrow the lifts" in words(*A, "--probability", "p")


def test_rows_on_which_two_policies_agree_add_no_noise():
    log, random = trial(20_000, {"A": 0.2, "B": 0.35}), np.random.default_rng(1)
    log["cur"], log["new"] = "A", np.where(random.random(len(log)) < 0.1, "B", "A")
    log["stay"], log["mix"] = 1 * (log.a == "A"), np.where(log.a == "A", 0.9, 0.1)
    for flags in [["--policy", "cur,new"], ["--target-probability", "stay,mix"]]:
        result = audit(log, *EVEN, *flags)
        lift = result["lifts"][0]
        assert lift["verdict"] == "better" and lift["lower"] < 0.015 < lift["upper"]
        assert width(result) < t_width(log)


def test_a_randomised_policy_that_leaves_the_log_has_no_lift():
    log = trial(5000, {"A": 0.2, "B": 0.2}).assign(mix=0.3)
    result = audit(log, *EVEN, "--target-probability", "mix")
    assert result["lifts"][0]["verdict"] is None and "cannot draw" in result["attention"][0]


def test_daily_totals_wait_for_the_whole_day():
    log = trial(140_000, {"control": 0.1, "test": 0.112})
    log["date"] = pd.Timestamp("2025-03-01") + pd.to_timedelta(log.index // 10_000, "D")
    totals = log.groupby(["date", "a"]).r.agg(users="size", r="sum").reset_index()
    flags = [*EVEN, "--count", "users"]
    result = audit(totals, *flags)
    assert (result["best"], result["rounds"], result["attention"]) == ("test", len(log), [])
    assert result["mean_reward"] == pytest.approx(log.r.mean())
    assert width(result) < 1.15 * width(audit(log, *EVEN))
    assert audit(totals.drop(columns="date"), *flags)["lifts"] == result["lifts"]
    cut = audit(totals[:-1], *flags, "--state", "s.json")["lift_rounds"]
    assert (cut["rounds"], cut["waiting"]) == (130_000, totals.users.iloc[-2])
    assert audit(totals[-1:], *flags, "--state", "s.json")["lifts"] == result["lifts"]
    assert (
        audit(totals.assign(users=totals.users + 300 * (totals.a == "test")), *flags, code=3)["best"] is None
    )
    assert "goes back" in call("audit", write("log.csv", totals.sort_values(["a", "date"])), *flags).stderr


@pytest.mark.parametrize("more", [[], ["--covariates", "x"], ["--policy", "rule"]])
def test_a_state_gives_the_same_lifts_as_one_pass(more):
    log = trial(3000, {"B": 0.3, "control": 0.2}).assign(x=np.random.default_rng(1).random(3000), rule="B")
    whole = audit(log, *EVEN, *more)
    audit(log[:1234], *EVEN, *more, "--state", "s.json")
    assert audit(log[1234:], "--state", "s.json")["lifts"] == whole["lifts"]
    assert all(lift["verdict"] == "better" for lift in whole["lifts"])


def test_late_rewards_enter_in_the_order_of_their_draws():
    log = trial(600, {"A": 0.5, "B": 0.5})
    session = regretta.Session("audit", action="a", probability=0.5, reward="r")
    for index, action in enumerate(log.a):
        session.ask({"a": action}, id=index)
    is_late = (log.r == (log.a == "B")) & (log.index >= 100)
    for index in log.index[~is_late]:
        session.tell(index, int(log.r[index]))
    first, early = log.index[is_late][0], session.result()
    assert (early.lift_rounds.rounds, early.lift_rounds.waiting) == (first, 600 - first)
    assert early.lifts[0].verdict == "undecided"
    for index in log.index[is_late]:
        session.tell(index, int(log.r[index]))
    assert session.result().lift_rounds.rounds == 600


def test_a_frame_takes_a_dict_or_a_fraction():
    log = trial(3000, {0: 0.2, 1: 0.3})
    by_dict = regretta.audit(log, action="a", reward="r", probability={0: 0.5, 1: 0.5}, baseline=0)
    even = regretta.audit(log, action="a", reward="r", probability=Fraction(1, 2), baseline=0, margin=0.01)
    assert by_dict.best == even.best == "1" and by_dict.lifts[0].lower == pytest.approx(even.lifts[0].lower)


def test_our_own_decisions_audit_as_tightly_as_their_run():
    random = np.random.default_rng(0)
    table = pd.DataFrame(1 * (random.random((20_000, 3)) < [0.1, 0.15, 0.2]), columns=list("abc"))
    own = run(
        "allocate",
        write("t.csv", table),
        "--rewards",
        "a,b,c",
        "--decisions",
        "d.csv",
        "--with-probabilities",
    )
    again = run("audit", "d.csv", "--action", "action", "--probability", "probability", "--reward", "reward")
    assert again["certificate"]["value"] == pytest.approx(own["certificate"]["value"], rel=0.1)


def test_rows_that_go_back_in_time_need_attention_for_good():
    log = trial(2000, {"A": 0.2, "B": 0.2})
    log["time"] = pd.Timestamp("2025-03-01") + pd.to_timedelta(log.index, "min")
    audit(log[:1000].sort_values("r", kind="stable"), *EVEN, "--state", "s.json")
    assert any(
        "go back in time" in finding for finding in audit(log[1000:], "--state", "s.json")["attention"]
    )


def test_rewards_that_change_under_a_state_withdraw_the_lifts_for_good():
    log = trial(3000, {"A": 0.2, "B": 0.5})
    log["time"] = pd.Timestamp("2025-03-01") + pd.to_timedelta(log.index, "min")
    assert audit(log[:1000].assign(r=log.r * (log.index < 900)), *EVEN, "--state", "s.json")["best"] == "B"
    for part in [log[:2000], log[2000:]]:
        result = audit(part, "--state", "s.json", "--resume", code=3)
        assert result["best"] is None and result["lifts"][0]["verdict"] is None
        assert any("whose reward is final" in finding for finding in result["attention"])
