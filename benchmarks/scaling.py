"""The second core, ten times the job, and memory."""

import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import streams
from commands import RUNS, plain
from harness import Options, footprint, header, line, race, scaled, two_cores
from streams import Maker, file

LOGISTIC = "learn --target y --loss logistic"
# What grows, the run, the input, and its arguments for a factor of 1 or 10.
GROWTH: dict[str, tuple[str, Maker, Callable[[int], tuple[Any, ...]]]] = {
    "rows": ("learn --target y", streams.dense, lambda times: (scaled(100_000) * times, 10)),
    "rows-logistic": (LOGISTIC, streams.dense, lambda times: (scaled(100_000) * times, 10, "logistic")),
    "rows-allocate": ("allocate --label y", streams.contexts, lambda times: (scaled(20_000) * times, 10)),
    "columns": ("learn --target y", streams.dense, lambda times: (scaled(20_000), 20 * times)),
    "categories": (LOGISTIC, streams.categories, lambda times: (scaled(50_000), 10, 300 * times)),
    "classes": (
        "learn --target y --loss multiclass",
        streams.dense,
        lambda times: (scaled(20_000), 10, "multiclass", 5 * times),
    ),
    "actions": ("allocate --label y", streams.contexts, lambda times: (scaled(10_000), 10 * times)),
    "forecasters": ("combine --target y", streams.forecasts, lambda times: (scaled(10_000), 30 * times)),
    "assets": ("portfolio --input relatives", streams.market, lambda times: (scaled(2000), 30 * times)),
    "keys": (
        "provision --by service --period 1d",
        streams.demands,
        lambda times: (scaled(2000), 20 * times),
    ),
}
MODELS = """
import random, regretta.river
def resident():
    return next(int(line.split()[1]) for line in open("/proc/self/status") if line.startswith("VmRSS"))
rows = [({name: random.gauss(0, 1) for name in "abcdefghij"}, random.gauss(0, 1)) for _ in range(1200)]
def fitted():
    model = regretta.river.Regressor()
    for row, target in rows:
        model.learn_one(row, target)
    return model
# The first ones fill the memory that the allocator has in hand.
first = [fitted() for _ in range(500)]
before = resident()
models = [fitted() for _ in range(2000)]
print((resident() - before) / len(models))
"""


def cores() -> None:
    header("Two cores", ["Work", "Rows", "One core, s", "Two, s", "Speed-up", "Must reach", "Same output"])
    for name in ("learn-10", "learn-50", "learn-logistic", "learn-categories", "audit"):
        work = plain(name, rows := scaled(3 * RUNS[name][3][1]), "--json")
        (one, alone), (two, shared) = race(work, partial(on_two, work), clock=time.perf_counter)
        line(name, f"{rows:,}", one, two, one / two, 1.4, "yes" if alone == shared else "**no**")


def on_two(work: Callable[[], Any]) -> Any:
    with two_cores():
        return work()


def grow(name: str) -> None:
    words, make, arguments = GROWTH[name]
    task, *flags = words.split()
    (short, small), (long, large) = (
        min(footprint(task, file("csv", make, *arguments(times)), *flags) for _ in range(Options.repeats))
        for times in (1, 10)
    )
    line(name, f"`{words}`", short, long, long / short, small, large, large / small)


def growth(names: list[str]) -> None:
    header(
        "Ten times the job",
        ["Of", "Work", "CPU s", "At ten times", "Ratio", "Peak MB", "At ten times", "Ratio"],
    )
    for name in names:
        grow(name)


def memory() -> None:
    header("Memory", ["Work", "Size", "Must reach"])
    size = float(subprocess.check_output([sys.executable, "-c", MODELS]))
    line("A River model of 10 columns, after 1,200 rows", f"{size:.1f} kB", "30 kB")
    for pairs in (scaled(200_000), scaled(1_000_000)):
        with file("lines", streams.requests, pairs).open() as requests:
            _, peak = footprint("serve", "learn", "--state", Options.folder / f"{pairs}", stdin=requests)
        line(f"`serve learn`, {pairs:,} pairs", f"{peak:.0f} MB", None)
    for assets in (200, 2000):
        state = Options.folder / f"assets-{assets}"
        footprint(
            "portfolio", file("csv", streams.market, 100, assets), "--input", "relatives", "--state", state
        )
        line(f"A state of `portfolio`, {assets:,} assets", f"{state.stat().st_size / 1e6:.3g} MB", None)
