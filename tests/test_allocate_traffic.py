"""`allocate` on traffic: small versions of the benchmark's worlds, and all that a live product changes."""

import json
import pickle
import runpy
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from conftest import ROOT, call, patients, read, refusal, run, write
from test_http import service

import regretta

WORLD = runpy.run_path(str(ROOT / "benchmarks/allocating.py"))
BOTH, COSTS = ["--rewards", "treat,wait"], ["--costs", "treat=1,wait=0"]
LOG = ["--action", "arm", "--probability", "0.5", "--reward", "cured"]


def serve(requests, *flags):
    done = call("serve", "allocate", *flags, stdin="".join(json.dumps(line) + "\n" for line in requests))
    assert done.returncode in (0, 3), done.stderr
    return [json.loads(line) for line in done.stdout.splitlines()]


def words(*arguments):
    return " ".join(call(*arguments).stdout.split())


def coins(rounds, seed=0, **rates):
    random = np.random.default_rng(seed)
    return pd.DataFrame({name: 1.0 * (random.random(rounds) < rate) for name, rate in rates.items()})


@pytest.mark.filterwarnings("ignore:the mean reward has fallen")
@pytest.mark.parametrize(
    ("name", "rounds", "least"),
    [
        ("conversions", 60_000, 0.55),
        ("drift", 60_000, 0.35),
        ("items", 20_000, 0.55),
        ("smooth", 3000, 0.6),
        ("broken", 15_000, 0.85),
        ("evenings", 9600, 0.78),
        ("vouchers", 12_000, 0.85),
    ],
)
def test_it_earns_its_share(name, rounds, least):
    assert np.mean([WORLD[name](seed, rounds) for seed in range(2)]) > least


def test_a_limit_on_an_outcome_is_met_with_most_of_the_gain():
    met, gains = zip(*(WORLD["limited"](seed, 10_000) for seed in range(4)), strict=True)
    assert all(met) and np.mean(gains) > 0.65


def test_the_draws_depend_on_neither_the_stated_range_nor_the_unit():
    frame = coins(8000, a=0.02, b=0.04) * np.random.default_rng(1).lognormal(3.5, 0.5, (8000, 2))
    draws = [
        regretta.allocate(frame * unit, rewards=["a", "b"], reward_range=(0, top * unit)).action
        for top, unit in [(500, 1), (50_000, 1), (500, 2.0**-20)]
    ]
    assert (draws[0] == draws[1]).all() and (draws[0] == draws[2]).all()
    assert (draws[0][4000:] == "b").mean() > 0.85


def test_the_summary_leads_with_the_lift_that_was_earned():
    frame, flags = patients(6000), [*BOTH, "--baseline", "wait", "--holdout", 0.2]
    result = run("allocate", write("rows.csv", frame), *flags, "--decisions", "d.csv", "--with-probabilities")
    (lift,), earned = result["lifts"], result["mean_reward"]
    assert 0 < lift["lower"] <= earned - frame.wait.mean() <= lift["upper"] and lift["verdict"] == "better"
    assert lift["relative"]["lower"] <= earned / frame.wait.mean() - 1 <= lift["relative"]["upper"]
    assert read("d.csv").p_wait.min() >= 0.2
    assert words("allocate", "rows.csv", *flags).startswith(
        'Allocating beats always "wait": over 6000 rounds'
    )


def test_the_random_baseline_spends_the_same_budget_and_the_draws_are_as_logged():
    frame, flags = (
        patients(12_000),
        [*BOTH, *COSTS, "--budget", 0.3, "--baseline", "random", "--holdout", 0.3],
    )
    result = run("allocate", write("rows.csv", frame), *flags, "--decisions", "d.csv", "--with-probabilities")
    (lift,), drawn = result["lifts"], read("d.csv")
    blind = 0.3 * frame.treat.mean() + 0.7 * frame.wait.mean()
    assert 0 < lift["lower"] <= result["mean_reward"] - blind <= lift["upper"]
    assert (np.cumsum(drawn.action == "treat") <= 0.3 * np.arange(1, 12_001)).all()
    for _, alike in drawn.groupby(drawn.p_treat > 0.5):
        assert abs((alike.action == "treat").mean() - alike.p_treat.mean()) < 2 / np.sqrt(len(alike))
    assert "beats spending the budget at random" in words("allocate", "rows.csv", *flags)


def test_a_cap_and_a_default_change_what_is_counted_and_are_named():
    frame = (coins(300, a=0.3, b=0.3) * 80).replace(0, np.nan)
    flags = [write("rows.csv", frame.assign(x=1)), "--rewards", "a,b", "--cap", 50, "--default-reward", 0]
    assert run("allocate", *flags, "--decisions", "d.csv")["certificate"]["value"] is not None
    assert set(read("d.csv").reward) == {0, 50}
    assert "counting at most 50 a round, counting a blank as 0" in words(
        "allocate", *flags, "--baseline", "a"
    )


def test_a_blank_reward_is_an_action_that_is_not_available():
    frame = coins(3000, a=0.7, b=0.4, c=0.2)
    frame.loc[::2, "a"] = np.nan
    flags = ["--rewards", "a,b,c", "--baseline", "a", "--decisions", "d.csv"]
    result, drawn = run("allocate", write("rows.csv", frame), *flags), read("d.csv")
    assert (drawn.action[::2] != "a").all() and result["mean_reward"] > 0.5
    best = frame.apply(lambda column: column.fillna(drawn.reward)).sum().max()
    assert result["regret"] == best - drawn.reward.sum() <= result["certificate"]["value"] < 300
    assert "not available" in result["certificate"]["comparator"]
    assert result["lift_rounds"]["rounds"] == result["lift_rounds"]["left_out"] == 1500


@pytest.mark.parametrize("timing", [[], ["--delay", 7]], ids=str)
def test_actions_join_and_retire_across_a_state(timing):
    first, second = coins(1500, a=0.3, b=0.5), coins(1500, 1, a=0.3, c=0.7)
    flags = ["--state", "s", "--decisions", "d.csv", "--append", "--window", 400, *timing]
    run("allocate", write("1.csv", first), "--rewards", "a,b", *flags)
    result, drawn = run("allocate", write("2.csv", second), "--rewards", "a,c", *flags), read("d.csv")
    assert set(drawn.action[1500:]) == {"a", "c"} and (drawn.action[2000:] == "c").mean() > 0.85
    means = (
        pd.concat([first, second], ignore_index=True).apply(lambda column: column.fillna(drawn.reward)).mean()
    )
    assert result["regret"] == pytest.approx(3000 * (means.max() - drawn.reward.mean()))
    assert result["regret"] <= result["certificate"]["value"] < 400
    for policy in result["policies"]:
        assert policy["lower"] <= policy["mean_reward"] == pytest.approx(means[policy["name"]])
        assert policy["mean_reward"] <= policy["upper"]


def test_a_new_budget_holds_from_its_first_round():
    flags = [*BOTH, "--state", "s", "--decisions", "d.csv"]
    run("allocate", write("1.csv", patients(1500)), *flags, *COSTS, "--budget", 0.9)
    result = run("allocate", write("2.csv", patients(1000, 1)), *flags, "--costs", "treat=2", "--budget", 0.2)
    assert (np.cumsum(2 * (read("d.csv").action == "treat")) <= 0.2 * np.arange(1, 1001) + 1e-9).all()
    assert result["limits"][0]["name"] == "mean spend since round 1501" and result["limits"][0]["used"] > 0.15
    comparators = [window["certificate"]["comparator"] for window in [result, *result["windows"]]]
    assert ["latest budget" in text for text in comparators] == [True, False, True, False]


def test_a_budget_is_no_longer_certain_once_a_round_has_nothing_within_it():
    frame = patients(200).assign(wait=np.nan)
    result = run("allocate", write("rows.csv", frame), *BOTH, *COSTS, "--budget", 0.5, code=3)
    assert (result["limits"][0]["kind"], result["limit_met"]) == ("paced", False)


def test_requests_bring_actions_whose_features_are_shared():
    allocator, random, regrets = regretta.Allocator(["first"], seed=0), np.random.default_rng(0), []
    for round in range(1200):
        taste, sweetness = random.choice([-1, 1]), random.normal(size=3)
        offer = {(round // 20 + slot): {"sweet": value} for slot, value in enumerate(sweetness)}
        choice = allocator.ask({"taste": taste}, actions=offer)
        liking = taste * offer[choice.action]["sweet"]
        allocator.tell(choice.id, liking > random.logistic() / 2)
        regrets.append((taste * sweetness).max() - liking)
        allocator = pickle.loads(pickle.dumps(allocator)) if round == 600 else allocator
    assert np.mean(regrets[600:]) < 0.25 and allocator.ask({"taste": 1}).action == "first"


@pytest.mark.parametrize(
    "actions", [[], {}, [[1]], [""], {"new": 3}, {"new": {"x": [1]}}, ["n" * 2000]], ids=repr
)
def test_a_refused_offer_changes_nothing(actions):
    good = [{"id": id, "ask": {"x": id}, "actions": ["a", "b"]} for id in range(20)]
    requests, flags = [*good[1:], {"report": True}], ["--actions", "a,b,c", "--seed", 1]
    first, refused, *rest = serve(
        [good[0], {"id": 99, "ask": {"x": 5}, "actions": actions}, *requests], *flags
    )
    assert "error" in refused and [first, *rest] == serve([good[0], *requests], *flags)


def test_a_plain_column_called_actions_is_still_a_feature():
    answers = serve([{"id": id, "ask": {"actions": id}} for id in range(3)], "--actions", "a,b")
    assert all("action" in answer for answer in answers)


def test_a_client_need_report_only_conversions():
    allocator = regretta.Allocator(2, default_reward=0, wait=300, baseline=0, holdout=0.2, seed=0)
    random = np.random.default_rng(0)
    for id in range(5000):
        if random.random() < [0.1, 0.25][allocator.ask(id=id).action]:
            allocator.tell(id, 1)
    result = allocator.result()
    assert 0 < result.unscored <= 301 and not result.attention and result.policies[1].draws > 3300
    assert result.lifts[0].verdict == "better" and result.lift_rounds.rounds >= 4699


def test_conversions_that_come_first_are_no_fall_of_the_reward():
    allocator, random = regretta.Allocator(2, default_reward=0, wait=3000, seed=0), np.random.default_rng(0)
    for id in range(9000):
        allocator.ask(id=id)
        if random.random() < 0.2:
            allocator.tell(id, 1)
    assert not allocator.result().attention


def test_a_baseline_that_is_no_label_needs_attention():
    rows = write("rows.csv", patients(200))
    assert (
        "no row's label" in run("allocate", rows, "--label", "region", "--baseline", "nort")["attention"][0]
    )


def test_each_key_has_its_own_lift_and_a_new_one_takes_the_changed_settings():
    flags = [*BOTH, "--by", "region", "--state", "s"]
    first = write("1.csv", patients(400).query("region == 'south'"))
    run("allocate", first, *flags, *COSTS, "--budget", 0.5, "--baseline", "wait")
    keys = run("allocate", write("2.csv", patients(400, 1)), *flags, "--budget", 0.2)["keys"]
    assert [(key["limits"][0]["allowed"], key["lifts"][0]["baseline"]) for key in keys] == [(0.2, "wait")] * 2
    assert len(run("predict", "2.csv", "--state", "s")["predictions"]) == 400


def test_a_wait_in_time_and_offers_replay_the_same_after_a_kill():
    flags = ["allocate", "--actions", "a,b", "--default-reward", 0, "--wait", "1s", "--state", "s"]
    offers = [{"a": {"price": id}, f"new{id % 3}": {"price": 2}} for id in range(10)]
    with service(*flags) as client:
        for id, actions in enumerate(offers):
            assert client.post({"id": id, "ask": {"x": id}, "actions": actions})["action"] in actions
            if id % 2:
                client.post({"id": id, "tell": 1})
        time.sleep(1.2)
        assert client.post({"id": 0, "tell": 1})["code"] == "ended_id"
        before = client.post({"report": True})
    (after,) = serve([{"report": True}], "--state", "s")
    assert (before["rounds"], after["attention"]) == (10, [])
    assert all(before[key] == after[key] for key in ["rounds", "mean_reward", "certificate", "policies"])


def test_a_service_is_told_the_outcomes_that_have_limits():
    allocator = regretta.Allocator(["mild", "strong"], limit={"harm": 0.1}, seed=0)
    random, harms = np.random.default_rng(0), []
    for _ in range(3000):
        choice = allocator.ask()
        harms.append(random.random() < 0.3 * (choice.action == "strong"))
        allocator.tell(choice.id, random.random() < [0.3, 0.6][choice.action == "strong"], harm=harms[-1])
    (limit,) = allocator.result().limits
    assert 0.08 < limit.used == pytest.approx(np.mean(harms)) and limit.met and limit.kind == "paced"
    with pytest.raises(ValueError, match="harm"):
        allocator.tell(allocator.ask().id, 1)


def test_a_limit_that_no_action_can_keep_is_missed_aloud():
    frame = coins(500, a=0.5, b=0.5, harm_a=0.5, harm_b=0.6)
    result = run("allocate", write("rows.csv", frame), "--rewards", "a,b", "--limit", "harm=0.1", code=3)
    assert "mean harm is NOT MET" in result["attention"][0]


def trial(rounds, seed=0):
    frame = patients(rounds, seed)
    arm = np.random.default_rng(seed + 1).choice(["wait", "treat"], rounds)
    return frame, frame[["age", "region"]].assign(
        arm=arm, cured=frame.treat.where(arm == "treat", frame.wait)
    )


def test_it_learns_from_a_log_certifies_that_policy_and_gives_it_back():
    truth, log = trial(6000)
    flags = [write("log.csv", log), *LOG, "--baseline", "wait"]
    result = run("allocate", *flags, "--state", "s", "--decisions", "d.csv", "--report", "r.html")
    lift, chosen = result["lifts"][0], read("d.csv").learnt
    gain = truth.treat.where(chosen == "treat", truth.wait).mean() - truth.wait.mean()
    assert (lift["name"], lift["verdict"], result["rounds"]) == ("learnt", "better", 6000)
    assert lift["lower"] <= gain <= lift["upper"] and "would have earned" in words("allocate", *flags)
    people, stored = write("new.csv", "age,region\n20,south\n75,north\n"), Path("s").read_bytes()
    run("predict", people, "--state", "s", "--predictions", "p.csv")
    assert read("p.csv").action.tolist() == ["wait", "treat"] and Path("s").read_bytes() == stored
    asks = [{"id": id, "ask": {"age": 75, "region": "north"}} for id in range(40)]
    *answers, report = serve([*asks, {"report": True}], "--state", "s", *COSTS, "--budget", 1)
    assert sum(answer["action"] == "treat" for answer in answers) > 25
    assert [lift["name"] for lift in report["lifts"]] == ["allocate", "learnt"] and report["unscored"] == 40


def test_the_policy_never_sees_its_own_rows_draw_or_reward():
    log = trial(400)[1]
    other = log.copy()
    other.loc[399, ["arm", "cured"]] = [{"wait": "treat", "treat": "wait"}[log.arm[399]], 1 - log.cured[399]]
    for name, frame in [("1.csv", log), ("2.csv", other)]:
        regretta.allocate(frame, action="arm", probability=0.5, reward="cured", decisions=name)
    assert len(read("1.csv")) == 400 and read("1.csv").learnt.equals(read("2.csv").learnt)


def test_a_policy_from_a_log_keeps_a_budget_and_beats_spending_it_at_random():
    flags = [*LOG, *COSTS, "--budget", 0.3, "--baseline", "random", "--decisions", "d.csv"]
    lift = run("allocate", write("log.csv", trial(10_000)[1]), *flags)["lifts"][0]
    assert (lift["name"], lift["baseline"], lift["verdict"]) == ("learnt", "random", "better")
    assert 0.27 < (read("d.csv").learnt == "treat").mean() <= 0.3


def test_the_random_baseline_does_not_follow_a_log_that_has_its_seed():
    same = coins(3000, a=0.5)
    run(
        "allocate",
        write("rows.csv", same.assign(b=same.a)),
        "--rewards",
        "a,b",
        "--explore",
        1,
        "--decisions",
        "d.csv",
    )
    flags = ["--action", "action", "--probability", 0.5, "--reward", "reward", "--drop", "round,probability"]
    for named in [[], ["--actions", "a,b"]]:
        lifts = run("allocate", "d.csv", *flags, *named, "--baseline", "random")["lifts"]
        assert {lift["verdict"] for lift in lifts} == {"undecided"}


@pytest.mark.parametrize("change", [["--default-reward", 0], [*COSTS, "--budget", 0.1]], ids=str)
def test_a_lift_starts_anew_when_its_meaning_changes(change):
    flags = [*BOTH, "--baseline", "random", "--state", "s"]
    run("allocate", write("1.csv", patients(300)), *flags)
    assert "over rounds 301 to 350" in words("allocate", write("2.csv", patients(50, 1)), *flags, *change)


def test_a_default_reward_cannot_change():
    flags = [write("rows.csv", patients(50)), *BOTH, "--state", "s", "--again", "--default-reward"]
    run("allocate", *flags, 0)
    assert "conflicts with the state" in refusal("allocate", *flags, 1)


def test_a_broken_log_certifies_no_policy():
    result = run("allocate", write("log.csv", trial(2000)[1].sort_values("arm")), *LOG, code=3)
    assert result["lifts"][0]["lower"] is None and "sorted by action" in result["attention"][0]


@pytest.mark.parametrize("is_log", [False, True])
def test_a_split_run_keeps_its_bits(is_log):
    frame = trial(900)[1] if is_log else patients(900).join(coins(900, harm_treat=0.3, harm_wait=0))
    frame[["cured"] if is_log else ["treat", "wait"]] *= 1 + np.arange(900)[:, None] % 7
    flags = LOG if is_log else [*BOTH, "--limit", "harm=0.2", "--baseline", "random"]
    flags = [*flags, "--cap", 6, "--action-features", write("f.csv", "action,dose\ntreat,1\nwait,0\n")]
    whole = run("allocate", write("all.csv", frame), *flags)
    run("allocate", write("1.csv", frame[:433]), *flags, "--state", "s")
    split = run("allocate", write("2.csv", frame[433:]), "--state", "s")
    assert all(whole[key] == split[key] for key in ["lifts", "mean_reward", "limits"])


@pytest.mark.parametrize(
    ("flags", "problem"),
    [
        ("--holdout 0.2", "needs --baseline"),
        ("--baseline nobody", 'no action "nobody"'),
        ("--baseline wait --holdout 1", "the holdout"),
        ("--baseline treat --holdout 0.5 --costs treat=1,wait=0 --budget 0.3", "use up the budget"),
        ("--wait 5", "needs --default-reward"),
        ("--default-reward 2", "outside the range"),
        ("--limit harm=0.1", "harm_treat"),
        ("--limit harm", "--limit takes"),
        ("--limit harm=nan", "the limit"),
        ("--action-features f.csv", 'lacks the action "wait"'),
    ],
)
def test_flags_that_cannot_work_are_refused(flags, problem):
    write("f.csv", "action,dose\ntreat,1\n")
    assert problem in refusal("allocate", write("rows.csv", patients(20)), *BOTH, *flags.split())
