"""`serve`, with a state and pipelined requests."""

import json
import os
import subprocess
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle
from pathlib import Path

import numpy as np
from harness import BINARY, footprint, race, show, two_cores


def requests(pairs: int) -> Iterator[str]:
    """An ask of ten features and its outcome, as two lines."""
    random = np.random.default_rng(0)
    values = random.normal(size=(50_000, 10)).round(4)
    targets = (values @ random.normal(size=10) + random.normal(size=len(values))).round(4)
    asks = [json.dumps(dict(zip("abcdefghij", row, strict=True))) for row in values.tolist()]
    for number, (ask, target) in zip(range(pairs), cycle(zip(asks, targets.tolist(), strict=True))):
        yield f'{{"id": "{number}", "ask": {ask}}}\n{{"id": "{number}", "tell": {target}}}\n'


def serve_speed() -> None:
    pairs = 300_000
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "requests")).write_text("".join(requests(pairs)))
        state = Path(folder, "state")

        def work() -> int:
            state.unlink(missing_ok=True)
            with path.open() as source:
                answers = subprocess.check_output([BINARY, "serve", "learn", "--state", state], stdin=source)
            return answers.count(b'"ok"')

        ((seconds, told),) = race(work)
    assert told == pairs
    note = f"{pairs / seconds:,.0f} pairs a second"
    show("`serve learn`, 10 features", 1e6 * seconds / pairs, {"allowed": 20}, "µs a pair", 1, note)


def serve_memory() -> None:
    for millions in (1, 10):
        with tempfile.TemporaryDirectory() as folder, two_cores(), ThreadPoolExecutor() as pool:
            pipe = Path(folder, "pipe")
            os.mkfifo(pipe)
            pool.submit(feed, pipe, millions * 1_000_000)
            with pipe.open() as source:
                arguments = ["serve", "learn", "--state", Path(folder, "state")]
                footprint(f"`serve learn`, {millions} million pairs", *arguments, stdin=source)


def feed(pipe: Path, pairs: int) -> None:
    with pipe.open("w") as sink:
        sink.writelines(requests(pairs))


ROWS = [serve_speed, serve_memory]
