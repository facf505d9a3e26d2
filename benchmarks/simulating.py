"""`simulate` and `reproduce`."""

import os
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from harness import command, footprint, header, line, race, two_cores

SIMD = ["--simd", os.environ["SIMD"]] if "SIMD" in os.environ else []


def table(rows: list[Callable[[], None]]) -> None:
    header("The simulator", ["Work", "Unit", "regretta", "Peers", "Times as fast", "Must reach", "Check"])
    for row in rows:
        row()


def peers_of(experiment: str, *arguments: Any) -> Any:
    """JAX and Numba take seconds to import, so only the rows that race them do."""
    import experiments

    return getattr(experiments, experiment)(*arguments)


def show(work: str, ours: float, peers: dict[str, float], unit: str, needed: float, note: str = "") -> None:
    listed = ", ".join(f"{name} {value:.4g}" for name, value in peers.items())
    line(work, unit, ours, listed, f"**{min(peers.values()) / ours:.2f}**", needed, note)


def simulation(
    work: str, peers: dict[str, Any], flags: str, horizon: int, trials: int, needed: float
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
        peers_of("noise_adaptive", 5, 1000, False),
        "--no-certificates",
        1000,
        100_000,
        5,
    )


def other_experiments() -> None:
    simulation(
        "Experiment 1 with certificates", peers_of("noise_adaptive", 5, 1000, True), "", 1000, 100_000, 3.5
    )
    simulation("Experiment 2", peers_of("bandit", 2000), "bandit --no-certificates", 2000, 200_000, 3)
    flags = "constrained --learner paper --no-certificates"
    simulation("Experiment 3", peers_of("constrained", 5, 5, 1000), flags, 1000, 100_000, 3)


def dimensions() -> None:
    for dimension in (3, 20, 100):
        peers, flags = (
            peers_of("noise_adaptive", dimension, 1000, False),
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
        partial(peers_of("noise_adaptive", 5, 1000, False)["Numba"], batch),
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
        (two, _), (one, _), (apart, _) = race(*works, repeats=15, clock=time.perf_counter)
    show("`simulate` on two cores", two, {"one core": one}, "s", 1.8, f"two processes {2 * one / apart:.2f}")


def deep_coverage() -> None:
    covered = np.zeros(len(EXACT_QUANTILES), dtype=int)
    with two_cores():
        for seed in range(100):
            intervals = [(exact, row["quantile_interval"]) for exact, row in quadratic_form(seed)]
            covered += [ends is not None and ends[0] <= exact <= ends[1] for exact, ends in intervals]
    line("The deep tail's intervals cover", "of 100 seeds", covered.min(), None, None, 85, covered)


def verdicts() -> None:
    with tempfile.TemporaryDirectory() as folder, two_cores():
        runs = race(
            *(partial(command, "reproduce", "--out", folder, "--seed", seed) for seed in range(5)),
            repeats=1,
            clock=time.perf_counter,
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
    for trials, horizon, *flags in [(64, 10**6), (64, 10**7), (10**8, 10, "--no-certificates")]:
        seconds, peak = footprint("simulate", "--trials", trials, "--horizon", horizon, *flags)
        line(
            f"{trials:,} trials of {horizon:,} rounds", "peak MB", peak, None, None, None, f"{seconds:.3g} s"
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
