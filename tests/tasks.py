"""Every task with rows for it, so that what the session promises is tested on each."""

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


def forecasts(rounds):
    """A target `y`, and three forecasts of it."""
    noise = np.random.default_rng(0).normal(size=(4, rounds))
    y = 100 + 20 * np.sin(np.arange(rounds) / 9) + noise[0]
    made = {"y": y, "sharp": y + noise[1], "rough": y + 3 * noise[2], "high": y + 2 + noise[3]}
    return pd.DataFrame({"date": pd.date_range("1990-01-01", periods=rounds).astype(str), **made})


def offers(rounds):
    """A context, and the reward of each of two actions."""
    rows = stream(rounds)
    return rows[["a", "b"]].assign(gift=rows.label, coupon=1 - rows.label)


def tasks(rounds):
    prices = market(rounds).assign(date=pd.date_range("1990-01-01", periods=rounds).astype(str))
    return {
        "learn": Task("--target y", "--predictions", stream(rounds), ["y"], "mean_loss"),
        "combine": Task("--target y --interval 0.9", "--predictions", forecasts(rounds), ["y"], "mean_loss"),
        "allocate": Task(
            "--rewards gift,coupon --costs gift=1,coupon=0 --budget 0.4 --seed 0",
            "--decisions",
            offers(rounds),
            ["gift", "coupon"],
            "certificate",
        ),
        "portfolio": Task("--cost-per-side 0.001", "--decisions", prices, ["oil", "gold", "wheat"], "wealth"),
        "provision": Task("--demand load --period 24", "--decisions", demands(rounds), ["load"], "cost"),
        "audit": Task("--set ball:1", None, log(rounds), ["g1"], "certificate"),
    }


NAMES = list(tasks(2))
