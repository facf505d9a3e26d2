import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

# The binary starts far sooner than the same command in the package.
BINARY = os.environ.get("REGRETTA_COMMAND")
COMMAND = [BINARY] if BINARY else [sys.executable, "-m", "regretta"]
ROOT = Path(__file__).parents[1]

# A background job inherits ignored signals, and the command would leave them ignored.
signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGHUP, signal.SIG_DFL)
signal.signal(signal.SIGTERM, signal.SIG_DFL)


def call(*arguments, stdin=None):
    return subprocess.run([*COMMAND, *map(str, arguments)], capture_output=True, text=True, input=stdin)


def run(*arguments, code=0, stdin=None):
    """The command's JSON object. With `code=None` a limit may be met or missed."""
    done = call(*arguments, "--json", stdin=stdin)
    assert done.returncode in ((0, 3) if code is None else (code,)), done.stderr
    return json.loads(done.stdout)


def refusal(*arguments):
    done = call(*arguments)
    assert (done.returncode, done.stdout) == (2, ""), done.stderr
    return done.stderr


def write(name, content):
    if isinstance(content, str):
        Path(name).write_text(content, encoding="utf-8")
    else:
        content.to_csv(name, index=False)
    return name


def read(name):
    return pd.read_csv(name, engine="pyarrow")  # It reads every digit exactly.


def stream(rows, seed=0):
    """Columns of very different scales, a number `y` and a `label` to predict."""
    random = np.random.default_rng(seed)
    values = random.normal(size=(rows, 3))
    frame = pd.DataFrame(values * [1e6, 1e-4, 1] + [0, 0, 2000], columns=["a", "b", "c"])
    signal = values @ [1.0, -2.0, 0.5]
    return frame.assign(y=signal + random.normal(size=rows), label=(signal > random.logistic(size=rows)) * 1)


def market(days, seed=0):
    """Prices with dates."""
    returns = np.random.default_rng(seed).normal([0.002, 0, 0.001], [0.03, 0.01, 0.02], (days, 3))
    prices = pd.DataFrame(100 * np.exp(returns.cumsum(0)), columns=["oil", "gold", "wheat"])
    prices.insert(0, "date", pd.date_range("2020-01-01", periods=days))
    return prices


def demands(rounds, seed=0):
    wave = 100 + 40 * np.sin(np.arange(rounds) * 2 * np.pi / 24)
    return pd.DataFrame({"load": wave + np.random.default_rng(seed).gamma(2, 5, rounds)})


def patients(rounds, seed=0):
    """The treatment helps the old, who are mostly in the north."""
    random = np.random.default_rng(seed)
    is_north = random.random(rounds) < 0.4
    age = random.normal(45 + 15 * is_north, 12).round()
    rewards = {"treat": random.random(rounds) < (age - 10) / 70, "wait": random.random(rounds) < 0.4}
    frame = pd.DataFrame({"age": age, "region": np.where(is_north, "north", "south"), **rewards})
    return frame.astype({"treat": int, "wait": int})


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
