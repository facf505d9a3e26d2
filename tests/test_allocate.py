"""`regretta allocate` and `Allocator`."""

import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from conftest import call, patients, read, refusal, run, write
from scipy import optimize

import regretta

BOTH = ["--rewards", "treat,wait"]
COSTS = ["--costs", "treat=1,wait=0"]


def labelled(rounds):
    values = np.random.default_rng(0).normal(size=(rounds, 3))
    return pd.DataFrame(values * [1e6, 1e-4, 1], columns=list("abc")).assign(label=values.argmax(1))


def test_it_learns_from_labels_and_certifies_its_lead_over_every_fixed_action():
    frame = labelled(4000)
    result = run("allocate", write("rows.csv", frame), "--label", "label", "--decisions", "d.csv")
    drawn = read("d.csv")
    assert (drawn.reward == (drawn.action == frame.label)).all() and result["mean_reward"] > 0.85
    assert result["regret"] == frame.label.value_counts().max() - drawn.reward.sum()
    assert result["regret"] <= result["certificate"]["value"] < 0
    for policy in result["policies"]:
        assert policy["lower"] <= (frame.label == int(policy["name"])).mean() <= policy["upper"]


def test_only_the_drawn_actions_reward_is_used():
    frame = patients(600)
    first = regretta.allocate(frame, rewards=["treat", "wait"])
    for action in ["treat", "wait"]:
        frame.loc[first.action != action, action] ^= 1
    second = regretta.allocate(frame, rewards=["treat", "wait"])
    assert (first.action == second.action).all() and first.certificate == second.certificate
    assert first.regret != second.regret


@pytest.mark.parametrize("limits", [{}, {"costs": {"treat": 1, "wait": 0}, "budget": 0.2}], ids=str)
def test_actions_are_drawn_as_often_as_their_logged_probabilities_say(limits):
    result = regretta.allocate(patients(20_000), rewards=["treat", "wait"], explore=0.3, **limits)
    chance = np.where(result.action == "treat", result.probability, 1 - result.probability)
    for level in np.unique(chance.round(9)):
        alike = result.action[chance.round(9) == level] == "treat"
        assert abs(alike.mean() - level) <= 4 * np.sqrt(level * (1 - level) / len(alike)) + 1e-9


def test_exploring_trades_reward_for_narrow_intervals():
    little, much = (regretta.allocate(labelled(3000), label="label", explore=share) for share in (0.01, 0.5))
    widths = [sum(policy.upper - policy.lower for policy in result.policies) for result in (little, much)]
    assert little.mean_reward > much.mean_reward + 0.2 and widths[1] < 0.5 * widths[0]


@pytest.mark.parametrize("timing", [[], ["--delay", 50]], ids=str)
def test_the_budget_holds_after_every_round_and_is_used(timing):
    frame = patients(5000)
    flags = [*BOTH, *COSTS, "--budget", 0.25, *timing, "--decisions", "d.csv"]
    result = run("allocate", write("rows.csv", frame), *flags)
    drawn = read("d.csv")
    assert (np.cumsum(drawn.action == "treat") <= 0.25 * np.arange(1, 5001)).all() and result["spend"] > 0.24
    best = -optimize.linprog(-frame[["treat", "wait"]].sum(), [[1, 0]], [0.25], [[1, 1]], [1]).fun
    assert result["regret"] == pytest.approx(best - drawn.reward.sum())
    assert result["regret"] <= result["certificate"]["value"] and result["limits"][0]["kind"] == "sure"


def test_the_gap_between_groups_is_kept_in_the_long_run():
    frame = patients(8000)

    def gap(*flags):
        run(
            "allocate",
            write("rows.csv", frame),
            *BOTH,
            *COSTS,
            "--budget",
            0.3,
            *flags,
            "--decisions",
            "d.csv",
        )
        return np.ptp((read("d.csv").action == "treat").groupby(frame.region).mean())

    assert gap("--group", "region", "--max-gap", 0.1) <= 0.1 < 0.25 < gap()


def test_a_reward_outside_the_range_withdraws_the_certificate():
    frame = patients(100)
    frame.loc[50, ["treat", "wait"]] = 3
    result = run("allocate", write("rows.csv", frame), *BOTH, code=3)
    assert result["certificate"]["value"] is None and "line 52" in result["certificate"]["reason"]
    assert result["policies"][0]["upper"] is None
    assert run("allocate", "rows.csv", *BOTH, "--reward-range", "0:3")["certificate"]["value"] > 0


def test_the_draws_follow_from_the_seed():
    draws = [
        regretta.allocate(patients(200), rewards=["treat", "wait"], seed=seed).action for seed in (1, 1, 2)
    ]
    assert (draws[0] == draws[1]).all() and (draws[0] != draws[2]).any()


def test_a_thousand_actions_are_allowed_and_no_more():
    assert regretta.Allocator(1000).ask().probability == pytest.approx(0.001)
    with pytest.raises(ValueError, match="limit of 1000"):
        regretta.Allocator(1001)
    rows = write("rows.csv", pd.DataFrame({"label": range(1001)}))
    assert "limit of 1000" in refusal("allocate", rows, "--label", "label")


def test_the_class_draws_as_the_command_does_and_pickles_with_rewards_pending():
    frame = patients(150)
    expected = run("allocate", write("rows.csv", frame), *BOTH, "--delay", 1, "--decisions", "d.csv")
    allocator = regretta.Allocator(["treat", "wait"], seed=0)
    choices = []
    for row in frame[["age", "region"]].to_dict("records"):
        choices.append(allocator.ask(row))
        allocator = pickle.loads(pickle.dumps(allocator))
        for choice in choices[-2:-1]:
            allocator.tell(choice.id, frame[choice.action][len(choices) - 2])
    waiting = allocator.certificate().value
    allocator.tell(choices[-1].id, frame[choices[-1].action][149])
    assert [choice.action for choice in choices] == read("d.csv").action.tolist()
    assert allocator.certificate().value == expected["certificate"]["value"] <= waiting
    with pytest.raises(ValueError):
        allocator.tell(choices[0].id, 1.0)


def test_names_stay_text_in_the_outputs():
    frame = patients(50).rename(columns={"treat": "=<i>treat"})
    flags = ["--rewards", "=<i>treat,wait", "--decisions", "d.csv", "--report", "r.html"]
    run("allocate", write("rows.csv", frame), *flags)
    assert "<i>" not in Path("r.html").read_text() and set(read("d.csv").action) == {"'=<i>treat", "wait"}


def test_our_own_decisions_read_back():
    frame = patients(300).rename(columns={"treat": "+5% off"})
    run("allocate", write("rows.csv", frame), "--rewards", "+5% off,wait", "--decisions", "d.csv")
    flags = ["--action", "action", "--probability", "probability", "--reward", "reward"]
    for named in [[], ["--actions", "+5% off,wait"]]:
        assert {policy["name"] for policy in run("audit", "d.csv", *flags, *named)["policies"]} == {
            "+5% off",
            "wait",
        }


def test_a_new_live_state_takes_its_own_seed_and_keeps_it():
    def draws(state, first):
        requests = [*({"id": first + id, "ask": {}} for id in range(60)), {"report": True}]
        lines = "".join(json.dumps(request) + "\n" for request in requests)
        done = call("serve", "allocate", "--actions", "a,b", "--state", state, stdin=lines)
        *answers, report = map(json.loads, done.stdout.splitlines())
        return [answer["action"] for answer in answers], report["settings"]["seed"]

    one, other = draws("one", 0), draws("other", 0)
    assert one[0] != other[0] and draws("one", 100)[1] == one[1]
    allocators = [regretta.Allocator(2), regretta.Allocator(2)]
    assert any(allocators[0].ask().action != allocators[1].ask().action for _ in range(60))
    replays = [regretta.allocate(patients(200), rewards=["treat", "wait"]).action for _ in range(2)]
    assert (replays[0] == replays[1]).all()


def arms(rounds, rates, seed=0):
    return pd.DataFrame(
        1 * (np.random.default_rng(seed).random((rounds, 2)) < rates), columns=["treat", "wait"]
    )


def test_a_reward_that_has_fallen_needs_attention():
    frame = pd.concat([arms(10_000, [0.1, 0.05]), arms(3000, [0, 0.05])])
    assert any(
        "fallen" in finding for finding in run("allocate", write("rows.csv", frame), *BOTH)["attention"]
    )


@pytest.mark.parametrize("flags", [["--budget", 2400], ["--group", "region", "--max-gap", 1]], ids=str)
def test_a_limit_that_can_have_no_effect_needs_attention(flags):
    (finding,) = run("allocate", write("rows.csv", patients(200)), *BOTH, *COSTS, *flags)["attention"]
    assert flags[-2] in finding and "no effect" in finding


def test_an_allocator_that_hears_only_of_successes_gives_no_mean():
    allocator = regretta.Allocator(2, seed=0)
    for round in range(3000):
        choice = allocator.ask()
        if round % 50 == 0:
            allocator.tell(choice.id, 1)
    result = allocator.result()
    assert (
        result.mean_reward is None
        and result.attention
        and "reward was unknown" in " ".join(str(result).split())
    )


def test_healthy_streams_seldom_need_attention():
    def needs_attention(seed):
        frame = patients(4000, seed) if seed % 2 else arms(6000, [0.02, 0.03], seed)
        limits = {"costs": {"treat": 1, "wait": 0}, "budget": 0.3} if seed % 3 == 0 else {}
        return bool(regretta.allocate(frame, rewards=["treat", "wait"], seed=seed, **limits).attention)

    assert sum(map(needs_attention, range(50))) <= 1
