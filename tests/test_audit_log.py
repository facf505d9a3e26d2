"""`regretta audit` on a bandit or A/B log."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from conftest import call, patients, refusal, run, write

LOG = ["--action", "shown", "--probability", "chance", "--reward", "won"]


def logged(rounds, seed=0):
    """A log that treats one patient in four, and the mean reward of each policy on its rounds."""
    frame = patients(rounds, seed)
    is_treated = np.random.default_rng(seed + 100).random(rounds) < 0.25
    columns = {
        "shown": np.where(is_treated, "treat", "wait"),
        "chance": np.where(is_treated, 0.25, 0.75),
        "won": frame.treat.where(is_treated, frame.wait),
        "by_age": np.where(frame.age > 40, "treat", "wait"),
        "coin": 0.5,
    }
    means = {"treat": frame.treat.mean(), "wait": frame.wait.mean()}
    means |= {"by_age": frame.treat.where(frame.age > 40, frame.wait).mean(), "coin": sum(means.values()) / 2}
    return pd.DataFrame(columns), means


@pytest.mark.parametrize("flags", [[], ["--least-probability", 0.25, "--actions", "treat,wait"]], ids=str)
def test_a_logs_intervals_hold_each_policys_true_mean(flags):
    log, means = logged(8000)
    result = run(
        "audit", write("log.csv", log), *LOG, "--policy", "by_age", "--target-probability", "coin", *flags
    )
    assert {policy["name"] for policy in result["policies"]} == set(means)
    for policy in result["policies"]:
        assert policy["lower"] <= means[policy["name"]] <= policy["upper"] < policy["lower"] + 0.13
    regret = 8000 * max(means.values()) - log.won.sum()
    assert regret <= result["certificate"]["value"] < 1.7 * regret


@pytest.mark.parametrize("cell", ["0", "1.2", ""])
def test_a_log_needs_every_probability_and_says_why(cell):
    log = write("log.csv", f"shown,chance,won\na,0.5,1\nb,{cell},0\n")
    assert all(words in refusal("audit", log, *LOG) for words in ["line 3, column 2", "luck"])
    assert "luck" in refusal("audit", log, "--action", "shown", "--reward", "won")


def test_a_reward_that_is_blank_counts_at_its_worst_and_a_false_floor_withdraws():
    log, _ = logged(500)
    whole = run("audit", write("log.csv", log), *LOG)["certificate"]["value"]
    done = call("audit", "log.csv", *LOG, "--least-probability", 0.3, "--json")
    assert json.loads(done.stdout)["certificate"]["value"] is None and "withdrawn" in done.stderr
    log["won"] = log.won.mask(log.index % 10 == 0)
    assert run("audit", write("log.csv", log), *LOG)["certificate"]["value"] > whole


def coin_log(rounds, means=(0.3, 0.3)):
    """A fair test of `a` against `b`."""
    random = np.random.default_rng(1)
    drawn = random.integers(0, 2, rounds)
    won = 1 * (random.random(rounds) < np.take(means, drawn))
    return pd.DataFrame({"shown": np.take(["a", "b"], drawn), "chance": 0.5, "won": won})


def audit(log, *flags):
    return json.loads(call("audit", write("log.csv", log), *LOG, *flags, "--json").stdout)


def test_a_policy_gets_no_credit_from_the_floor_for_an_action_that_the_log_never_draws():
    log = coin_log(4000).assign(rule=["a", "c"] * 2000)
    result = audit(log, "--policy", "rule", "--least-probability", 0.5)
    # `c` may always lose, or always win.
    assert result["policies"][0]["lower"] < 0.15 and result["policies"][0]["upper"] > 0.65
    assert result["certificate"]["value"] > 4000 * 0.35


def test_a_floor_that_leaves_no_room_for_the_drawn_probability_withdraws():
    log = coin_log(200)
    log.loc[100, "chance"] = 1
    certificate = audit(log, "--least-probability", 0.5)["certificate"]
    assert certificate["value"] is None and "line 102" in certificate["reason"]
    log["shown"] = np.random.default_rng(2).choice(["a", "b"], 200, p=[2 / 3, 1 / 3])
    log["chance"] = log.shown.map({"a": 0.67, "b": 0.3333})
    assert audit(log, "--least-probability", 0.3333)["certificate"]["value"] is not None


def test_probabilities_that_the_rounds_refute_give_no_claim():
    result = audit(coin_log(5000, (0.3, 0.5)).assign(chance=0.25), "--actions", "a,b")
    assert result["certificate"]["value"] is None and "probabilities" in result["certificate"]["reason"]
    assert all(policy["lower"] is None for policy in result["policies"])


def test_an_action_that_is_always_drawn_gets_its_exact_mean():
    (policy,) = audit(coin_log(1000).assign(shown="a", chance=1, won=0.1))["policies"]
    assert policy["lower"] <= 0.1 <= policy["upper"] < policy["lower"] + 1e-9


def test_a_broken_range_withdraws_later_windows_too():
    log = coin_log(400)
    log.loc[150, "won"] = 50
    windows = audit(log, "--window", 100)["windows"]
    assert [window["certificate"]["value"] is None for window in windows] == [False, True, True, True]


def test_a_round_is_not_skipped_for_its_reward():
    log = coin_log(2000)
    is_late = (log.shown == "b") & (log.won == 0) & (log.index % 2 == 0)
    blank = audit(log.assign(won=log.won.mask(is_late)))
    worded = audit(log.assign(won=log.won.astype(str).mask(is_late, "pending")), "--on-bad-row", "skip")
    assert (worded["rounds"], worded["policies"]) == (2000, blank["policies"])


@pytest.mark.parametrize("rows", [150, 200, 300])
@pytest.mark.parametrize("flags", [LOG, ["--set", "ball:1", "--noise", 1]], ids=["actions", "gradients"])
def test_draws_that_the_state_has_seen_never_count_twice(flags, rows):
    log = coin_log(300).assign(x1=0.5, g1=np.sin(np.arange(300)))
    arguments = ["audit", "log.csv", *flags, "--state", "s", "--checkpoint-every", 0]
    write("log.csv", log[:200])
    run(*arguments)
    stored = Path("s").read_bytes()
    write("log.csv", log[:rows])
    assert "--resume" in refusal(*arguments) and Path("s").read_bytes() == stored
    assert json.loads(call(*arguments, "--resume", "--json").stdout)["rounds"] == max(rows, 200)


def test_an_action_is_one_however_its_accent_is_written():
    log = write("log.csv", "arm,won\ncaf\u00e9,1\ntea,0\ncafe\u0301,1\n")
    result = run("audit", log, "--action", "arm", "--reward", "won", "--probability", 0.5)
    assert [policy["name"] for policy in result["policies"]] == ["caf\u00e9", "tea"]
