"""`combine`. Its peers are R packages, so it is held against a time of its own."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from harness import command, race, show

# Microseconds for a row of 10 forecasters, with the defaults.
AIM = 10


def write(path: Path, rows: int, forecasters: int) -> None:
    """Forecasts with a common error, and biases and noise of their own."""
    random = np.random.default_rng(0)
    target = 1000 + 200 * np.sin(np.arange(rows) / 50)
    errors = random.normal(
        random.normal(0, 5, forecasters), random.uniform(5, 30, forecasters), (rows, forecasters)
    )
    frame = pd.DataFrame(target[:, None] + errors).add_prefix("f")
    frame.assign(y=target + random.normal(0, 10, rows)).round(2).to_csv(path, index=False)


def combine() -> None:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "forecasts.csv")

        def microseconds(rows: int, *flags: object) -> float:
            ((seconds, _),) = race(partial(command, "combine", path, "--target", "y", *flags))
            return 1e6 * seconds / rows

        write(path, rows := 200_000, 10)
        show("`combine`, 10 forecasters", microseconds(rows), {"aim": AIM}, "µs a row", 1)
        others = {
            "10 forecasters, `--interval 0.9`": microseconds(rows, "--interval", 0.9),
            "10 forecasters, `--quantile 0.9`": microseconds(rows, "--quantile", 0.9),
        }
        write(path, rows := 2000, 1000)
        others["1,000 forecasters"] = microseconds(rows)
    for work, time in others.items():
        print(f"| `combine`, {work} | µs a row | {time:.3g} | | | | |", flush=True)


ROWS = [combine]
