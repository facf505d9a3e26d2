"""Times regretta beside its peers on the same work, as a Markdown table. Start it with `benchmarks/run`.

The contestants take turns, since a shared machine's speed drifts, and each time is the best of five or more.
Work is on one core unless said. Our time is that of the whole command, with its start-up, its parsing and its
statistics. A peer's leaves out imports and compilation.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

# Before the libraries start their threads.
CORES = sorted(os.sched_getaffinity(0))
os.sched_setaffinity(0, CORES[:1])

import experiments  # noqa: E402
import numpy as np  # noqa: E402
import streams  # noqa: E402

BINARY = sys.argv[1]
SIMD = ["--simd", os.environ["SIMD"]] if "SIMD" in os.environ else []


def race(*works: Callable[[], Any], repeats: int = 5) -> list[tuple[float, Any]]:
    """The least seconds of each work, and its result."""
    best = [(np.inf, None)] * len(works)
    for _ in range(repeats):
        for index, work in enumerate(works):
            start = time.perf_counter()
            result = work()
            best[index] = min(best[index][0], time.perf_counter() - start), result
    return best


def command(*arguments: object) -> Any:
    return json.loads(
        subprocess.run([BINARY, *map(str, arguments), "--json"], capture_output=True, check=True).stdout
    )


def show(work: str, ours: float, peers: dict[str, float], unit: str, needed: float, note: str = "") -> None:
    ratio = min(peers.values()) / ours
    listed = ", ".join(f"{name} {value:.4g}" for name, value in peers.items())
    print(f"| {work} | {unit} | {ours:.3g} | {listed} | **{ratio:.2f}** | {needed} | {note} |", flush=True)


def simulation(
    work: str, peers: dict[str, experiments.Runner], flags: str, horizon: int, trials: int, needed: float
) -> None:
    # The peers get the batch size that suits each best.
    entries = [(name, batch) for name in peers for batch in (trials // 100, trials // 25)]
    (ours, result), *others = race(
        partial(command, "simulate", *flags.split(), *SIMD, "--threads", 1, "--trials", trials),
        *(partial(peers[name], batch) for name, batch in entries),
    )
    times, means = dict.fromkeys(peers, np.inf), {}
    for (name, batch), (seconds, rows) in zip(entries, others, strict=True):
        times[name], means[name] = min(times[name], 1e9 * seconds / (batch * horizon)), rows[:, 0].mean()
    note = (
        ""
        if "constrained" in flags
        else f"mean regret {result['regret']['mean']:.3g}, Numba {means['Numba']:.3g}"
    )
    show(work, 1e9 * ours / (trials * horizon), times, "ns a round", needed, note)


def experiment_1() -> None:
    simulation(
        "Experiment 1, regret only",
        experiments.noise_adaptive(5, 1000, False),
        "--no-certificates",
        1000,
        100_000,
        5,
    )


def other_experiments() -> None:
    simulation(
        "Experiment 1 with certificates", experiments.noise_adaptive(5, 1000, True), "", 1000, 100_000, 3
    )
    simulation("Experiment 2", experiments.bandit(2000), "bandit", 2000, 200_000, 3)
    flags = "constrained --learner paper --no-certificates"
    simulation("Experiment 3", experiments.constrained(5, 5, 1000), flags, 1000, 100_000, 3)


def dimensions() -> None:
    for dimension in (3, 20, 100):
        peers, flags = (
            experiments.noise_adaptive(dimension, 1000, False),
            f"--no-certificates --dimension {dimension}",
        )
        simulation(f"Experiment 1, d = {dimension}", peers, flags, 1000, 500_000 // dimension, 3)


@contextmanager
def two_cores() -> Iterator[None]:
    os.sched_setaffinity(0, CORES[:2])
    yield
    os.sched_setaffinity(0, CORES[:1])


def threads() -> None:
    work = partial(command, "simulate", "--no-certificates", "--trials", 200_000, "--threads")
    with two_cores(), ThreadPoolExecutor() as pool:
        # Two separate processes show what the machine's second core is worth.
        works = partial(work, 2), partial(work, 1), lambda: list(pool.map(work, [1, 1]))
        (two, _), (one, _), (apart, _) = race(*works, repeats=15)
    show("`simulate` on two cores", two, {"one core": one}, "s", 1.8, f"two processes {2 * one / apart:.2f}")


def against_vowpal_wabbit(work: str, ours: Path, theirs: Path, flags: str, bits: int, needed: float) -> None:
    from vowpalwabbit import Workspace

    def peer() -> float:
        # Given a data file, the workspace runs the native driver over it: no Python in the loop.
        workspace = Workspace(f"-d {theirs} --loss_function logistic -b {bits} --quiet")
        loss = workspace.get_sum_loss() / workspace.get_weighted_examples()
        workspace.finish()
        return float(loss)

    learn = partial(command, "learn", ours, "--loss", "logistic", "--no-hindsight", *flags.split())
    (seconds, result), (peer_seconds, loss) = race(learn, peer)
    show(
        work,
        seconds,
        {"Vowpal Wabbit": peer_seconds},
        "s",
        needed,
        f"log-loss {result['mean_loss']:.4f}, peer {loss:.4f}",
    )


def learning() -> None:
    with tempfile.TemporaryDirectory() as folder:
        ours, theirs = Path(folder, "ours"), Path(folder, "theirs")
        streams.narrow(ours, 2_000_000, theirs)
        against_vowpal_wabbit("`learn`, 2 million rows of 9 columns", ours, theirs, "--target y", 18, 2)
        streams.sparse(ours, 400_000, theirs)
        against_vowpal_wabbit("`learn`, 400,000 rows of 50 in 1e6 features", ours, theirs, "", 20, 1)


def row_by_row() -> None:
    from river import linear_model, preprocessing

    import regretta.river

    random = np.random.default_rng(0)
    values = random.normal(size=(50_000, 10))
    rows = [dict(zip("abcdefghij", row, strict=True)) for row in values.tolist()]
    targets = (values @ random.normal(size=10) + random.normal(size=len(rows))).tolist()

    def play(make: Callable[[], Any]) -> None:
        model = make()
        for row, target in zip(rows, targets, strict=True):
            model.predict_one(row)
            model.learn_one(row, target)

    makers = (
        regretta.river.Regressor,
        lambda: preprocessing.StandardScaler() | linear_model.LinearRegression(),
    )
    ours, peer = (1e6 * seconds / len(rows) for seconds, _ in race(*(partial(play, make) for make in makers)))
    show("`predict_one` and `learn_one`, 10 features", ours, {"River": peer}, "µs a row", 3)


def portfolio() -> None:
    from universal import algos

    relatives = streams.market(5651, 36)
    with tempfile.TemporaryDirectory() as folder:
        relatives.to_csv(path := Path(folder, "market.csv"), index=False)
        (seconds, result), (peer_seconds, peer) = race(
            partial(command, "portfolio", path, "--input", "relatives", "--learner", "ons"),
            # The peer starts from a price, so that it earns the first day's relatives too.
            lambda: algos.ONS().run(relatives.cumprod().reindex(range(-1, len(relatives)), fill_value=1.0)),
        )
    note = f"wealth {result['wealth']:.4g}, peer {peer.total_wealth:.4g}"
    show("ONS, 5651 days of 36 assets", seconds, {"universal-portfolios": peer_seconds}, "s", 30, note)


def footprint(work: str, *arguments: object) -> None:
    # A child's peak includes its parent's at the fork, so read the child's own while it runs.
    start, peak = time.perf_counter(), 0
    process = subprocess.Popen([BINARY, *map(str, arguments)], stdout=subprocess.DEVNULL)
    while process.poll() is None:
        lines = Path(f"/proc/{process.pid}/status").read_text().splitlines()
        peak = next((int(line.split()[1]) for line in lines if line.startswith("VmHWM")), peak)
        time.sleep(0.01)
    assert process.returncode == 0, work
    print(f"| {work} | {time.perf_counter() - start:.3g} | {peak / 1024:.0f} |", flush=True)


def memory() -> None:
    print("\n| Work | Seconds | Peak MB |\n|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for millions in (1, 10):
            streams.narrow(path := Path(folder, "rows.csv"), millions * 1_000_000)
            for loss in ("squared", "logistic"):
                footprint(
                    f"`learn` with hindsight, {loss}, {millions} million rows",
                    "learn",
                    path,
                    "--target",
                    "y",
                    "--loss",
                    loss,
                )
    for horizon in (10**6, 10**7):
        footprint(
            f"`simulate`, 64 trials of {horizon:.0e} rounds", "simulate", "--trials", 64, "--horizon", horizon
        )
    with two_cores():
        footprint(
            "`simulate`, 1e8 trials of 10 rounds, two cores",
            "simulate",
            "--trials",
            10**8,
            "--horizon",
            10,
            "--no-certificates",
        )


ROWS = [experiment_1, other_experiments, dimensions, threads, learning, row_by_row, portfolio, memory]

print("| Work | Unit | regretta | Peers | Ratio | Needed | Check |\n|---|---|---|---|---|---|---|")
for row in ROWS:
    if len(sys.argv) == 2 or row.__name__ in sys.argv[2:]:
        row()
