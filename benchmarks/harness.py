"""Times work in turns, and prints tables."""

import json
import math
import os
import resource
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

CORES = sorted(os.sched_getaffinity(0))
# Shorter work is repeated within one timing, and longer work is timed only once.
SHORT_SECONDS, LONG_SECONDS = 0.03, 5.0

Work: TypeAlias = Callable[[], Any]


class Options:
    """What the command line has chosen."""

    command: Path
    folder: Path
    seed: int
    scale: float
    repeats: int


class Case(NamedTuple):
    """A row of the matrix. `prepare` takes a size, and gives our work and the peer's."""

    name: str
    work: str
    peer: str
    must_reach: float | None
    sizes: tuple[int, int]
    prepare: Callable[[int], tuple[Work, Work]]


def scaled(size: int) -> int:
    return max(10, round(size * Options.scale))


def use_cores(count: int) -> None:
    os.sched_setaffinity(0, CORES[:count])


@contextmanager
def two_cores() -> Iterator[None]:
    use_cores(2)
    yield
    use_cores(1)


def cpu_time() -> float:
    """That of this process, and of its children that have ended."""
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def race(
    *works: Work, repeats: int | None = None, clock: Callable[[], float] = cpu_time
) -> list[tuple[float, Any]]:
    """The least seconds of each work, and its result. They take turns, since a machine's speed drifts."""
    best: list[tuple[float, Any]] = [(math.inf, None)] * len(works)
    for _ in range(repeats or Options.repeats):
        for index, work in enumerate(works):
            if LONG_SECONDS < best[index][0] < math.inf:
                continue
            start, calls = clock(), 0
            while not calls or clock() - start < SHORT_SECONDS:
                result, calls = work(), calls + 1
            best[index] = min(best[index][0], (clock() - start) / calls), result
    return best


def run(*arguments: object, stdin: Any = None) -> bytes:
    done = subprocess.run([Options.command, *map(str, arguments)], capture_output=True, stdin=stdin)
    if done.returncode not in (0, 3):
        raise RuntimeError(done.stderr.decode())
    return done.stdout


def command(*arguments: object) -> Any:
    return json.loads(run(*arguments, "--json"))


def footprint(*arguments: object, stdin: Any = None) -> tuple[float, float]:
    """The command's CPU seconds, and its peak memory in MB."""
    # A child's peak includes its parent's at the fork, so read the child's own while it runs.
    start, own, peak = cpu_time(), time.process_time(), 0
    silent = subprocess.DEVNULL
    process = subprocess.Popen(
        [Options.command, *map(str, arguments)], stdin=stdin, stdout=silent, stderr=silent
    )
    while process.poll() is None:
        lines = Path(f"/proc/{process.pid}/status").read_text().splitlines()
        peak = next((int(line.split()[1]) for line in lines if line.startswith("VmHWM")), peak)
        time.sleep(0.002)
    if process.returncode not in (0, 3):
        raise RuntimeError(f"{arguments} ended with {process.returncode}")
    return cpu_time() - start - (time.process_time() - own), peak / 1024


def line(*cells: object) -> None:
    written = (
        f"{cell:.3g}" if isinstance(cell, float) else "" if cell is None else str(cell) for cell in cells
    )
    print("|", " | ".join(written), "|", flush=True)


def header(title: str, names: Sequence[str]) -> None:
    print(f"\n## {title}\n")
    line(*names)
    print("|---" * len(names) + "|")
