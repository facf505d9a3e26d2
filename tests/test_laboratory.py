"""Deep tails, sweeps, windows, and a researcher's own learner and costs."""

import subprocess
import sys

import numpy as np
import pytest
from conftest import call, read, refusal, run, write

import regretta

SMALL = {"horizon": 20, "trials": 200}


def test_a_deep_tail_gives_the_quantile_and_says_that_it_is_approximate():
    flags = [
        "constrained",
        "--horizon",
        20,
        "--trials",
        200,
        "--delta",
        1e-6,
        "--deep-tail",
        "--populations",
        4,
    ]
    result = run("simulate", *flags)
    for metric in ("regret", "violation"):
        low, high = result[metric]["quantile_interval"]
        assert result[metric]["max"] < result[metric]["quantile"] and low < result[metric]["quantile"] < high
        assert result["deep_tail"][metric]["approximate"] and result["deep_tail"][metric]["mixed"]
    same = regretta.simulate("constrained", **SMALL, delta=1e-6, deep_tail=True, populations=4, threads=1)
    assert same.to_dict()["deep_tail"] == result["deep_tail"] and "not a guarantee" in repr(same)


def test_chains_that_do_not_mix_are_reported():
    flags = ["--noise-law", "rademacher", "--dimension", 1, "--horizon", 8, "--delta", 1e-9, "--deep-tail"]
    done = call("simulate", *flags)
    assert done.returncode == 0 and "do not mix" in done.stderr and "unresolved" in done.stdout
    with pytest.warns(UserWarning, match="atom"):
        result = regretta.simulate(noise=0, **SMALL, delta=1e-9, deep_tail=True)
    assert result.regret.quantile is None and not result.deep_tail.regret.mixed


def test_a_sweep_gives_each_run_a_table_and_exponents():
    flags = ["--trials", 200, "--costs", "switching", "--noise", 1]
    result = run(
        "simulate", *flags, "--learner", "paper,ftrl", "--sweep", "horizon=100,1e3", "--table", "t.csv"
    )
    table = read("t.csv")
    assert table[["learner", "horizon"]].values.tolist() == [
        ["paper", 100],
        ["paper", 1000],
        ["ftrl", 100],
        ["ftrl", 1000],
    ]
    alone = run("simulate", *flags, "--learner", "ftrl", "--horizon", 100)
    assert result["runs"][2]["regret"] == alone["regret"] and table.regret_mean[2] == alone["regret"]["mean"]
    assert table.difference[2] == pytest.approx(table.regret_mean[2] - table.regret_mean[0])
    slope = np.log10(table.regret_quantile[3] / table.regret_quantile[2])
    assert result["exponents"][1]["value"] == pytest.approx(slope)
    same = regretta.simulate(
        trials=200, costs="switching", noise=1, learner=["paper", "ftrl"], sweep={"horizon": [100, 1000]}
    )
    assert same.to_dict()["runs"] == result["runs"] and len(same.figures()) == 1


def test_the_regret_grows_with_the_square_of_the_noise():
    scenario = {"set": "ball:1000", "losses": {"costs": "fixed", "size": 0.5}, **SMALL}
    (exponent,) = regretta.simulate(scenario, sweep={"noise": [0, 2, 4, 8]}).exponents
    assert exponent.value == pytest.approx(2, abs=0.1)


@pytest.mark.parametrize(
    "flags, cause",
    [
        (["--sweep", "speed=1,2"], "horizon"),
        (["--sweep", "horizon=1.5"], "whole number"),
        (["--sweep", "delta=0.1,2"], "delta must be"),
        (["--learner", "paper,sgd"], "coin-betting"),
        (["--learner", "mirror"], "simplex"),
        (["--learner", "own"], "Python"),
        (["--learner", "paper,ftrl", "--replay", 1], "one learner"),
        (["--window", 1, "--horizon", 5000], "at least 5"),
        (["constrained", "--dynamic"], "without constraints"),
        (["--chains", 64], "--deep-tail"),
        (["--deep-tail", "--horizon", 10**8], "GB"),
        (["--deep-tail", "--delta", 1e-13], "1e-12"),
        (["--costs", "given"], "[losses]"),
    ],
)
def test_a_bad_request_is_refused(flags, cause):
    assert cause in refusal("simulate", *flags)


def test_windows_add_up_to_the_regret_against_a_switching_comparator():
    result = run(
        "simulate",
        "--horizon",
        25,
        "--trials",
        100,
        "--window",
        10,
        "--learner",
        "mirror",
        "--set",
        "simplex",
    )
    windows = result["windows"]
    assert [(window["first_round"], window["rounds"]) for window in windows] == [(1, 10), (11, 10), (21, 5)]
    assert sum(window["regret"]["mean"] for window in windows) == pytest.approx(
        result["switching_regret"]["mean"]
    )
    assert all(window["certificate"]["value"] > window["regret"]["median"] for window in windows)


class Descent:
    """The paper's step, in NumPy."""

    def __init__(self, space, trials):
        self.space, self.x, self.rounds = space, np.zeros((trials, space.dimension)), 0

    def ask(self):
        return self.x

    def tell(self, gradients):
        self.rounds += 1
        self.x = self.space.project(self.x - gradients / self.rounds)


def test_a_learner_in_numpy_gets_the_statistics_and_certificates_of_a_built_in_one():
    own, built_in = (
        regretta.simulate(horizon=20, trials=1100, window=10, learner=each) for each in (Descent, "paper")
    )
    assert list(own.samples) == list(built_in.samples)
    assert all(own.samples[name] == pytest.approx(built_in.samples[name]) for name in own.samples)
    assert own.certificate.value is not None and own.bounds.theorem_1.value is None
    assert regretta.simulate(**SMALL, learner=["paper", Descent]).runs[1].difference.value == pytest.approx(
        0, abs=1e-9
    )


def test_a_learner_in_numpy_sees_the_constraints():
    class Idle(Descent):
        def tell(self, gradients, values, slopes):
            assert (gradients.shape, values.shape, slopes.shape) == ((200, 5), (200, 3), (200, 3, 5))
            totals[...] += values

    totals = np.zeros((200, 3))
    result = regretta.simulate({"constraints": {"count": 3, "margin": 0.01}, **SMALL}, learner=Idle)
    assert result.samples.violation == pytest.approx(totals.clip(0).sum(1)) and totals.max() > 0


@pytest.mark.parametrize(
    "decisions, error, cause",
    [
        (lambda x: x + 1, ValueError, "round 1 of trial 0 is not a point of the set"),
        (lambda x: x * np.nan, ValueError, "not a point of the set"),
        (lambda x: x.T, ValueError, "shape"),
        (lambda x: 1 / 0, ZeroDivisionError, "zero"),
    ],
)
def test_a_faulty_learner_in_numpy_ends_the_run(decisions, error, cause):
    class Faulty(Descent):
        def ask(self):
            return decisions(self.x)

    with pytest.raises(error, match=cause):
        regretta.simulate(**SMALL, learner=Faulty)


def test_an_array_of_costs_gives_the_regret_of_a_plain_loop():
    costs = np.random.default_rng(0).normal(size=(30, 2))
    learner = regretta.OGD(regretta.Ball(2), strong_convexity=1)
    for cost in costs:
        learner.tell(learner.ask() + cost)
    result = regretta.simulate(costs=costs, noise=0, trials=1)
    assert result.regret.mean == pytest.approx(learner.certificate().value)
    scenario = write(
        "s.toml", f'horizon = 30\ndimension = 2\n[losses]\ncosts = "given"\ngiven = {costs.tolist()}'
    )
    assert run("simulate", scenario, "--noise", 0, "--trials", 1)["regret"]["mean"] == result.regret.mean


@pytest.mark.skipif(sys.platform != "linux", reason="other systems do not enforce the limit")
def test_samples_that_will_not_fit_are_refused_at_once():
    script = """
import resource, pytest, regretta
held = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (held + 2**29, -1))
with pytest.raises(ValueError, match="more memory"):
    regretta.simulate(trials=10**9)
many = {"trials": 400_000, "horizon": 100, "window": 1, "dimension": 1}
with pytest.raises(ValueError, match="samples=False"):
    regretta.simulate(**many)
"""
    subprocess.run([sys.executable, "-c", script], check=True)
