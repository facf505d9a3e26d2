"""`audit` withdraws its statements on a log with broken draws, and leaves honest logs alone."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from conftest import call, run, write

A = ["--action", "a", "--reward", "r", "--probability", "p"]
FLOOR = ["--actions", "A,B", "--least-probability", 0.5]


def honest(rounds, share=0.5, rates=(0.1, 0.1), seed=0):
    random = np.random.default_rng(seed)
    is_b = random.random(rounds) < share
    won = 1 * (random.random(rounds) < np.take(rates, is_b))
    return pd.DataFrame({"a": np.where(is_b, "B", "A"), "p": np.where(is_b, share, 1 - share), "r": won})


def repeated(users, visits, seed=0):
    """One draw for each user, whose visits are spread over the log."""
    log = honest(users, seed=seed).rename_axis("user_id").reset_index()
    return log.loc[log.index.repeat(visits)].sample(frac=1, random_state=seed)


def withdrawn(log, *flags):
    """The reason, after a check that no figure is left."""
    result = run("audit", write("log.csv", log), *A, *flags, "--window", 20, code=3)
    reason = result["certificate"]["reason"]
    assert all(
        part["certificate"]["value"] is None for part in [result, result["this_run"], *result["windows"]]
    )
    assert all(policy["lower"] is None and "estimate" not in policy for policy in result["policies"])
    assert any(reason in finding for finding in result["attention"])
    return reason


@pytest.mark.parametrize("flags", [[], FLOOR], ids=["open", "floor"])
def test_lost_rows_are_a_sample_ratio_mismatch(flags):
    log = honest(20_000)
    assert "mismatch; restore" in withdrawn(log[(log.a == "A") | (log.index % 6 > 0)], *flags)
    text = call("audit", "log.csv", *A, *flags, "--report", "r.html").stdout
    assert "is the best" not in text and "Certified regret" not in Path("r.html").read_text()


@pytest.mark.parametrize("share", [0.5, 0.1, 0.01])
def test_a_sorted_log_is_named(share):
    assert "sorted by action" in withdrawn(honest(5000, share).assign(site="web").sort_values("a"))


def test_one_probability_for_an_uneven_split_is_a_mismatch_and_not_an_order():
    assert "sample-ratio mismatch" in withdrawn(honest(2000, 0.1).assign(p=0.5))
    assert "sample-ratio mismatch" in withdrawn(
        honest(2000).assign(p=0.25, user_id=lambda log: log.index % 50)
    )


def test_coarse_rounding_is_named_and_the_last_digits_pass():
    log = honest(40_000, 0.025)
    assert "rounding" in withdrawn(log.assign(p=log.a.map({"A": 0.98, "B": 0.02})))
    run("audit", write("log.csv", honest(100, 0).assign(p=1.0000001)), *A)
    log = honest(3000).assign(a=np.random.default_rng(0).integers(0, 30, 3000), p=0.0333333)
    assert run("audit", write("log.csv", log), *A, "--least-probability", 1 / 30)["certificate"]["value"] > 0


@pytest.mark.parametrize("name", ["user_id", "who"])
@pytest.mark.parametrize("as_text", [False, True])
@pytest.mark.parametrize("are_adjacent", [False, True])
def test_a_column_of_repeated_users_is_found(name, as_text, are_adjacent):
    log = repeated(400, 8).assign(country=lambda log: np.arange(len(log)) % 3)
    log = log.sort_values("user_id") if are_adjacent else log
    log["user_id"] = log.user_id.map("u{:x}".format) if as_text else log.user_id
    reason = withdrawn(log.rename(columns={"user_id": name}))
    assert f'"{name}"' in reason and "one row for each user" in reason


def test_users_are_found_among_many_that_come_once_and_across_runs():
    log = honest(20_000).assign(visitor=lambda log: log.index)
    assert '"visitor"' in withdrawn(pd.concat([log, log.iloc[[7] * 100]]).sample(frac=1, random_state=0))
    run("audit", write("monday.csv", log), *A, "--state", "s", "--input-id", "monday")
    assert '"visitor"' in withdrawn(log[::4].assign(r=0), "--state", "s", "--input-id", "tuesday")


def test_a_service_finds_repeated_users_too():
    rows = enumerate(repeated(20, 10).to_dict("records"))
    requests = [{"id": id, "ask": {key: row[key] for key in ["a", "p", "user_id"]}} for id, row in rows]
    done = call(
        "serve", "audit", *A, stdin="".join(json.dumps(line) + "\n" for line in [*requests, {"report": True}])
    )
    assert '"user_id"' in json.loads(done.stdout.splitlines()[-1])["certificate"]["reason"]


def test_columns_that_follow_from_the_draw_refute_nothing():
    log, random = honest(5000), np.random.default_rng(1)
    is_b = log.a == "B"
    log = log.assign(variant_id=7 + is_b, url="/" + log.a, revenue=log.r * (20 + 5 * is_b))
    log = log.assign(
        latency=random.integers(100, 200, 5000) + 100 * is_b, user_id=random.integers(0, 99, 5000)
    )
    assert run("audit", write("log.csv", log), *A, *FLOOR)["attention"] == []


def test_a_policy_that_follows_the_draw_is_named():
    assert '"rule"' in withdrawn(honest(500).assign(rule=lambda log: log.a), "--policy", "rule")
    flags = ["--probability", "p", "--reward", "r", "--target-probability", "q"]
    assert (
        '"q"'
        in run("audit", write("log.csv", honest(500).assign(q=0.9)), *flags, code=3)["certificate"]["reason"]
    )


def test_rewards_beyond_the_range_give_no_estimate_and_name_the_flag():
    log = honest(400).assign(r=lambda log: 50 + 50 * (log.a == "B"))
    result = run("audit", write("log.csv", log), *A, code=3)
    assert (
        all("estimate" not in policy for policy in result["policies"])
        and "--reward-range" in result["attention"][0]
    )
    result = run("audit", "log.csv", *A, "--reward-range", "0:100")
    assert sorted(policy["estimate"] for policy in result["policies"]) == pytest.approx([50, 100])


def test_blanks_for_failures_give_no_estimate_and_no_mean():
    log = honest(2000).assign(r=lambda log: log.r.mask(log.r == 0))
    result = run("audit", write("log.csv", log), *A)
    assert result["mean_reward"] is None and all("estimate" not in policy for policy in result["policies"])
    assert any("write 0" in finding for finding in result["attention"])


def test_a_policy_of_actions_that_are_never_drawn_needs_attention():
    log = honest(1000).assign(rule=["A", "C"] * 500, fine=["A", "B"] * 500)
    for flags in [[], ["--actions", "A,B,C"]]:
        (finding,) = run("audit", write("log.csv", log), *A, "--policy", "rule,fine", *flags)["attention"]
        assert all(words in finding for words in ['"rule"', '"C"', "50%"])


def test_healthy_logs_seldom_need_attention():
    def needs_attention(seed):
        share, rate = [0.5, 0.1][seed % 2], [0.01, 0.1, 0.6][seed % 3]
        log = honest(6000, share, (rate, 1.2 * rate), seed).assign(user_id=lambda log: log.index // 2)
        return bool(run("audit", write("log.csv", log), *A)["attention"])

    assert sum(map(needs_attention, range(50))) <= 1


@pytest.mark.parametrize("avoids", [1, 0.3])
def test_a_policy_that_avoids_the_draws_gets_no_verdict(avoids):
    """It takes the other action whenever the drawn one has lost, so it seems to win far more than either."""
    log = honest(6000, rates=(0.3, 0.3))
    random = np.random.default_rng(1)
    own = random.choice(["A", "B"], len(log))
    dodges = (random.random(len(log)) < avoids) & ((log.r == 0) | (avoids == 1))
    flags = [*FLOOR, "--policy", "new", "--baseline", "A"]
    sly = log.assign(new=np.where(dodges, np.where(log.a == "A", "B", "A"), own))
    assert '"new" agrees with the draws less often' in withdrawn(sly, *flags)
    assert all(lift["verdict"] is None for lift in run("audit", "log.csv", *A, *flags, code=3)["lifts"])
    assert run("audit", write("log.csv", log.assign(new=own)), *A, *flags)["attention"] == []
