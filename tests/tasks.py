"""Every task with rows for it, so that what the driver promises is tested on each."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from conftest import demands, market, stream


class Task(NamedTuple):
    flags: str
    # The flag of its output CSV, if it has one.
    output: str | None
    rows: pd.DataFrame
    # The columns of an outcome; a single one is told as a bare value.
    told: list[str]
    # A result that depends on every decision.
    measure: str


def log(rounds):
    random = np.random.default_rng(0)
    return pd.DataFrame({"x1": random.uniform(-1, 1, rounds), "g1": random.normal(size=rounds)})


def tasks(rounds):
    prices = market(rounds).assign(date=pd.date_range("1990-01-01", periods=rounds).astype(str))
    return {
        "learn": Task("--target y", "--predictions", stream(rounds), ["y"], "mean_loss"),
        "portfolio": Task("--cost-per-side 0.001", "--decisions", prices, ["oil", "gold", "wheat"], "wealth"),
        "provision": Task("--demand load --period 24", "--decisions", demands(rounds), ["load"], "cost"),
        "audit": Task("--set ball:1", None, log(rounds), ["g1"], "certificate"),
    }


NAMES = list(tasks(2))
