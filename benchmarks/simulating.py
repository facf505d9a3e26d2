"""`simulate` and `reproduce`."""

import os
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import experiments
import numpy as np
from harness import command, footprint, race, show, two_cores

SIMD = ["--simd", os.environ["SIMD"]] if "SIMD" in os.environ else []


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
        "Experiment 1 with certificates", experiments.noise_adaptive(5, 1000, True), "", 1000, 100_000, 3.5
    )
    simulation("Experiment 2", experiments.bandit(2000), "bandit --no-certificates", 2000, 200_000, 3)
    flags = "constrained --learner paper --no-certificates"
    simulation("Experiment 3", experiments.constrained(5, 5, 1000), flags, 1000, 100_000, 3)


def dimensions() -> None:
    for dimension in (3, 20, 100):
        peers, flags = (
            experiments.noise_adaptive(dimension, 1000, False),
            f"--no-certificates --dimension {dimension}",
        )
        simulation(f"Experiment 1, d = {dimension}", peers, flags, 1000, 500_000 // dimension, 3)


# The regret of this scenario is a quadratic form in normal draws, so its quantiles are known.
QUADRATIC_FORM = (
    'horizon = 200\nset = "ball:1000"\n[losses]\ncosts = "fixed"\nsize = 0.0\n[noise]\nscale = 1.0'
)
EXACT_QUANTILES = {1e-2: 29.80, 1e-6: 59.14, 1e-9: 79.90, 1e-12: 100.28}


def quadratic_form(seed: int = 0) -> list[tuple[float, Any]]:
    """Each exact quantile, and its estimate."""
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "scenario.toml")).write_text(QUADRATIC_FORM)
        result = command(
            "simulate", path, "--deep-tail", "--delta", 1e-12, "--trials", 1, "--seed", seed, *SIMD
        )
    estimates = {row["delta"]: row for row in result["deep_tail"]["regret"]["quantiles"]}
    return [(exact, estimates[delta]) for delta, exact in EXACT_QUANTILES.items()]


def deep_tails() -> None:
    ((seconds, pairs),) = race(quadratic_form)
    worst = max(abs(row["quantile"] / exact - 1) for exact, row in pairs)
    show("Four known quantiles, 1e-2 to 1e-12", seconds, {"allowed": 5}, "s", 1, f"worst error {worst:.2%}")

    batch = 4000
    (seconds, result), (peer_seconds, _) = race(
        partial(command, "simulate", "--deep-tail", "--delta", 1e-9, "--trials", 1, *SIMD),
        partial(experiments.noise_adaptive(5, 1000, False)["Numba"], batch),
    )
    # The fewest plain trials that bound the quantile from both sides at all. Reaching 1% takes more.
    needed = np.log(0.025) / np.log1p(-1e-9)
    low, high = result["regret"]["quantile_interval"]
    peers = {"Numba, extrapolated": peer_seconds * needed / batch}
    show("Experiment 1 at 1e-9", seconds, peers, "s", 10_000, f"to {(high - low) / (high + low):.2%}")


def threads() -> None:
    work = partial(command, "simulate", "--no-certificates", "--trials", 200_000, "--threads")
    with two_cores(), ThreadPoolExecutor() as pool:
        # Two separate processes show what the machine's second core is worth.
        works = partial(work, 2), partial(work, 1), lambda: list(pool.map(work, [1, 1]))
        (two, _), (one, _), (apart, _) = race(*works, repeats=15)
    show("`simulate` on two cores", two, {"one core": one}, "s", 1.8, f"two processes {2 * one / apart:.2f}")


def deep_coverage() -> None:
    covered = np.zeros(len(EXACT_QUANTILES), dtype=int)
    with two_cores():
        for seed in range(100):
            intervals = [(exact, row["quantile_interval"]) for exact, row in quadratic_form(seed)]
            covered += [ends is not None and ends[0] <= exact <= ends[1] for exact, ends in intervals]
    print(
        f"| The deep tail's intervals cover | of 100 seeds | {covered.min()} | | | 85 | {covered} |",
        flush=True,
    )


def verdicts() -> None:
    with tempfile.TemporaryDirectory() as folder, two_cores():
        runs = race(
            *(partial(command, "reproduce", "--out", folder, "--seed", seed) for seed in range(5)), repeats=1
        )
    found = {tuple(panel["verdict"] for panel in result["panels"]) for _, result in runs}
    note = "the same verdicts" if len(found) == 1 else f"the verdicts differ: {found}"
    show(
        "`reproduce`, the slowest of five seeds, two cores",
        max(run[0] for run in runs),
        {"allowed": 60},
        "s",
        1,
        note,
    )


def simulate_memory() -> None:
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


ROWS = [
    experiment_1,
    other_experiments,
    dimensions,
    deep_tails,
    deep_coverage,
    verdicts,
    threads,
    simulate_memory,
]
