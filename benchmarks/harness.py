"""Races the command against its peers, and prints the rows of the table."""

import json
import math
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

BINARY = sys.argv[1]
CORES = sorted(os.sched_getaffinity(0))


def use_cores(count: int) -> None:
    os.sched_setaffinity(0, CORES[:count])


@contextmanager
def two_cores() -> Iterator[None]:
    use_cores(2)
    yield
    use_cores(1)


def race(*works: Callable[[], Any], repeats: int = 5) -> list[tuple[float, Any]]:
    """The least seconds of each work, and its result."""
    best = [(math.inf, None)] * len(works)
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


def footprint(work: str, *arguments: object, stdin: Any = None) -> None:
    """Prints the command's time and its peak memory."""
    # A child's peak includes its parent's at the fork, so read the child's own while it runs.
    start = time.perf_counter()
    peak = 0
    process = subprocess.Popen([BINARY, *map(str, arguments)], stdin=stdin, stdout=subprocess.DEVNULL)
    while process.poll() is None:
        lines = Path(f"/proc/{process.pid}/status").read_text().splitlines()
        peak = next((int(line.split()[1]) for line in lines if line.startswith("VmHWM")), peak)
        time.sleep(0.01)
    assert process.returncode in (0, 3), work
    seconds = time.perf_counter() - start
    print(f"| {work} | peak MB | {peak / 1024:.0f} | | | | {seconds:.3g} s |", flush=True)
