"""The Python package's sets, learners and jobs."""

import copy
import doctest
import os
import pickle
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from conftest import ROOT, demands, market, read, run, stream, write

import regretta
import regretta.sklearn

BALL = regretta.Ball(2)
LEARNERS = {
    "ogd": (lambda: regretta.OGD(BALL, strong_convexity=1, noise=0.1), lambda x: [x - 0.3]),
    "named": (lambda: regretta.Learner(BALL, "ensemble", horizon=20), lambda x: [x - 0.3]),
    "mirror": (lambda: regretta.Learner(regretta.Simplex(2), "mirror"), lambda x: [x - [0.3, 0]]),
    "penalty": (
        lambda: regretta.ExponentialPenalty(BALL, 1, horizon=20, gradient_bound=1),
        lambda x: [[-1, 0], x[0] - 0.2, [1, 0]],
    ),
    "one point": (lambda: regretta.Bandit(BALL, strong_convexity=1, probe_radius=0.2), lambda x: [x @ x]),
    "two points": (
        lambda: regretta.Bandit(BALL, strong_convexity=1, probe_radius=0.2, points=2),
        lambda x: [x[:, 0]],
    ),
    "certified bandit": (
        lambda: regretta.Bandit(BALL, strong_convexity=1, probe_radius=0.2, gradient_bound=2, baseline=True),
        lambda x: [x @ x],
    ),
    "primal-dual": (
        lambda: regretta.PrimalDual(BALL, 1, horizon=20),
        lambda x: [[-1, 0], x[0] - 0.2, [1, 0]],
    ),
}


@pytest.mark.parametrize("name", LEARNERS)
def test_a_learner_copies_at_any_moment_and_a_refused_call_changes_nothing(name):
    make, feedback = LEARNERS[name]
    plain, tried = make(), make()
    for _ in range(20):
        decision = plain.ask()
        with pytest.raises(RuntimeError, match="ask"):
            tried.tell(*feedback(decision))
        assert (tried.ask() == decision).all()
        tried.ask()[...] = 9
        first, *rest = feedback(decision)
        for bad in (
            np.full(np.shape(first), np.nan),
            np.zeros(5),
            np.zeros((2, 2)),
            "text",
            np.add(first, 1j),
        ):
            with pytest.raises(ValueError):
                tried.tell(bad, *rest)
        tried = copy.deepcopy(pickle.loads(pickle.dumps(tried)))
        plain.tell(first, *rest)
        tried.tell(first, *rest)
    assert tried.certificate() == plain.certificate() and tried.rounds == 20
    assert (plain.certificate().value is None) == ("point" in name)


def test_each_set_projects_and_pickles():
    for space, nearest in [
        (regretta.Ball(2, 1, centre=[3, 0]), [3, 1]),
        (regretta.Box(2, 0, [1, 2]), [1, 2]),
        (regretta.Simplex(2), [0, 1]),
        (regretta.CappedSimplex(2, 0.75), [0.25, 0.75]),
        (regretta.L1Ball(2, 3), [1, 2]),
        (regretta.Polytope([[1, 1]], [1], -5, 5), [0, 1]),
        (regretta.Set("ball:2.5", 2), [1.5, 2]),
    ]:
        assert pickle.loads(pickle.dumps(space)).project([3, 4]) == pytest.approx(nearest)
        assert space.minimise_linear([1, -1]) in space and [30, 4] not in space
    with pytest.raises(ValueError, match="radius must be finite"):
        regretta.Ball(2, float("nan"))


def layouts(array):
    misaligned = np.zeros(array.shape, [("pad", "u1"), ("value", "f8")])["value"]
    misaligned[...] = array
    strided = np.repeat(array, 2, axis=1)[:, ::2]
    reversed_twice = array[::-1, ::-1].copy()[::-1, ::-1]
    others = [array.astype(kind) for kind in ("f4", ">f8", "i2", object)]
    return [np.asfortranarray(array), misaligned, strided, reversed_twice, array.tolist(), *others]


def test_any_dtype_stride_or_order_gives_the_same_answer():
    table = np.random.default_rng(0).integers(50, 60, (30, 3)).astype(float)
    for job in [
        lambda values: regretta.portfolio(values).wealth,
        lambda values: regretta.audit(values, table, "box:0:99").certificate.value,
        lambda values: regretta.sklearn.Regressor().fit(values, table[::-1, 0]).predict(values).tolist(),
    ]:
        assert all(job(values) == job(table) for values in layouts(table))


def test_the_jobs_give_the_bits_of_the_command_line():
    def assert_same(result, expected, *keys):
        fields = pickle.loads(pickle.dumps(result)).to_dict()
        assert {key: fields[key] for key in keys} == {key: expected[key] for key in keys}
        assert "<svg" in result._repr_html_() and copy.deepcopy(result).figures() == result.figures()

    assert_same(regretta.bound(noise=0.3, horizon=1e3), run("bound", "--noise", 0.3), "bounds")
    result = regretta.simulate("constrained", trials=100)
    assert_same(
        result, run("simulate", "constrained", "--trials", 100, "--samples", "s.csv"), "regret", "certificate"
    )
    assert (result.samples.violation == read("s.csv").violation).all()
    assert regretta.simulate(result.scenario) == result

    result = regretta.portfolio(market(100), max_weight=0.5)
    expected = run("portfolio", write("m.csv", market(100)), "--max-weight", 0.5, "--decisions", "d.csv")
    assert_same(result, expected, "wealth", "certificate", "next_weights", "assets")
    assert (result.weights == read("d.csv")[result.assets]).all().all()

    result = regretta.provision(demands(500).load, period=24)
    assert_same(result, run("provision", write("l.csv", demands(500)), "--period", 24), "cost", "certificate")

    log = stream(20)[["b", "y"]].set_axis(["x1", "g1"], axis=1)
    expected = run("audit", write("log.csv", log), "--set", "ball:1", "--noise", 1)
    assert_same(regretta.audit(log.x1, log.g1, regretta.Ball(1), noise=1), expected, "certificate")


def test_states_pass_between_the_jobs_and_the_command_line():
    for job, command, frame in [
        (regretta.portfolio, "portfolio", market(90)),
        (regretta.provision, "provision", demands(90)),
    ]:
        job(frame[:30], state=command)
        subprocess.run(
            [sys.executable, "-m", "regretta", command, write("rows.csv", frame[30:60]), "--state", command]
        )
        assert job(frame[60:], state=command).certificate == job(frame).certificate


def test_a_frame_is_checked_as_a_file_is():
    prices = market(40).set_index("date")
    with pytest.raises(ValueError, match="newest first"):
        regretta.portfolio(prices[::-1])
    regretta.portfolio(prices[:20], state="s")
    reordered = regretta.portfolio(prices[20:][["gold", "oil", "wheat"]], state="s")
    assert reordered.wealth == regretta.portfolio(prices).wealth
    prices.iloc[7, 1] = -1
    with pytest.raises(ValueError, match=r"row 7.*gold"):
        regretta.portfolio(prices)


def test_ctrl_c_interrupts_a_long_call():
    # A background job inherits an ignored SIGINT.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    # The timer can fire only because the call releases the GIL.
    threading.Timer(0.2, os.kill, [os.getpid(), signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        regretta.simulate(horizon=10**11)


def test_numpy_is_the_only_library_that_importing_needs():
    check = (
        "import regretta, sys; assert not {'pandas', 'scipy', 'sklearn', 'river', 'dask'} & set(sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0


def test_the_docstrings_run():
    for module in (regretta, regretta._jobs):
        failed, attempted = doctest.testmod(module)
        assert attempted > failed == 0


@pytest.mark.parametrize("name", sorted(path.name for path in (ROOT / "examples").glob("*.py")))
def test_an_example_ends_with_a_guarantee(name):
    assert " is at most " in subprocess.check_output([sys.executable, ROOT / "examples" / name], text=True)


def test_threads_take_turns_on_one_learner():
    certifier = regretta.Certifier(regretta.Ball(50))

    def work():
        for _ in range(200):
            certifier.record(np.zeros(50), np.ones(50))
            pickle.dumps(certifier)
        return certifier.certificate()

    with ThreadPoolExecutor(4) as pool:
        assert all(done.result().value > 0 for done in [pool.submit(work) for _ in range(4)])
    assert certifier.rounds == 800


def test_constraints_too_large_to_hold_are_refused():
    space = regretta.Ball(2**20)
    with pytest.raises(ValueError, match="times the dimension"):
        regretta.PrimalDual(space, 2**16, horizon=10)
    with pytest.raises(ValueError, match="times the dimension"):
        regretta.Certifier(space, constraints=2**16)


def test_a_bandit_certificate_bounds_its_regret_and_a_baseline_ignores_an_offset():
    def play(offset, **settings):
        random = np.random.default_rng(0)
        learner = regretta.Bandit(
            regretta.Ball(1),
            strong_convexity=1,
            probe_radius=0.25,
            gradient_bound=1.3,
            smoothness=1,
            **settings,
        )
        regret = 0
        for _ in range(1000):
            loss = (learner.ask()[..., 0] - 0.3) ** 2 / 2
            regret += loss.mean()
            learner.tell(loss + offset + random.normal(0, 0.3, loss.shape))
        certificate = learner.certificate()
        assert certificate.name == "C7" and regret < certificate.value and "clicks" in repr(certificate)
        return certificate.value

    assert max(play(5, baseline=True), play(5, points=2)) < play(5) / 3


def test_sgd_stops_with_a_true_bound_and_copies_at_any_moment():
    random = np.random.default_rng(0)
    sgd = regretta.SGD(BALL, strong_convexity=1, gradient_bound=2)
    while (risk := sgd.excess_risk().value) is None or risk > 0.002:
        gradients = sgd.ask() - random.uniform(0, 0.6, (16, 2))
        for bad in (gradients.T, gradients[:0], gradients * np.nan):
            with pytest.raises(ValueError):
                sgd.tell(bad)
        sgd = pickle.loads(pickle.dumps(sgd))
        sgd.tell(gradients)
    assert ((sgd.solution - 0.3) ** 2).sum() / 2 <= risk and sgd.samples == 16 * sgd.rounds < 5000
    sgd.tell(sgd.ask() + 9)
    assert sgd.excess_risk().value is None
