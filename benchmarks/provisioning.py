"""`provision`."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from harness import footprint


def many_services() -> None:
    services, rounds = 1000, 10_000
    random = np.random.default_rng(0)
    wave = 1 + 0.4 * np.sin(2 * np.pi * np.arange(rounds)[:, None] / 288 + random.uniform(0, 6, services))
    columns = {
        "time": np.repeat(1_700_000_000 + 300 * np.arange(rounds), services),
        "service": np.tile([f"s{index}" for index in range(services)], rounds),
        "load": (100 * wave * random.lognormal(0, 0.1, wave.shape)).round(1).ravel(),
    }
    with tempfile.TemporaryDirectory() as folder:
        pd.DataFrame(columns).to_csv(path := Path(folder, "load.csv"), index=False)
        arguments = ["provision", path, "--by", "service", "--period", "1d"]
        footprint("`provision`, 1,000 services of 10,000 rounds", *arguments)
        footprint("The same with a state", *arguments, "--state", Path(folder, "state"))


ROWS = [many_services]
