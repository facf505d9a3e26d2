"""Generated inputs, in our formats and in Vowpal Wabbit's. All follow the seed that was chosen."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from harness import Options
from numpy.typing import NDArray

Maker = Callable[..., pl.DataFrame]


def generator() -> np.random.Generator:
    return np.random.default_rng(Options.seed)


def named(prefix: str, values: NDArray[Any]) -> pl.DataFrame:
    return pl.DataFrame({f"{prefix}{index}": column for index, column in enumerate(values.T)})


def targets(random: np.random.Generator, signal: NDArray[Any], loss: str) -> NDArray[Any]:
    if loss == "logistic":
        return np.where(2 * signal + random.logistic(size=len(signal)) > 0, 1, -1)
    if loss == "poisson":
        return np.asarray(random.poisson(np.exp(1 + signal / 2)))
    return np.asarray(3 * signal + random.normal(size=len(signal))).round(3)


def dense(rows: int, columns: int, loss: str = "squared", classes: int = 10) -> pl.DataFrame:
    """Columns of different scales with three decimals, and the target `y`."""
    random = generator()
    values = random.normal(size=(rows, columns))
    signals = values @ random.normal(size=(columns, classes)) / np.sqrt(columns)
    if loss == "multiclass":
        y = 1 + (2 * signals + random.gumbel(size=signals.shape)).argmax(axis=1)
    else:
        y = targets(random, signals[:, 0], loss)
    return named("x", (values * 10 ** random.uniform(0, 2, columns)).round(3)).with_columns(y=y)


def curved(rows: int, loss: str = "squared") -> pl.DataFrame:
    """Friedman's first function: an interaction, a curve and two lines, beside five useless columns."""
    random = generator()
    x = random.random((10, rows)).round(3)
    signal = 10 * np.sin(np.pi * x[0] * x[1]) + 20 * (x[2] - 0.5) ** 2 + 10 * x[3] + 5 * x[4]
    return named("x", x.T).with_columns(y=targets(random, (signal - 14.4) / 4.9, loss))


def levels(rows: int, columns: int, count: int, loss: str) -> tuple[NDArray[Any], NDArray[Any]]:
    """Numbers below `count`, the low ones most often, and targets that depend on each."""
    random = generator()
    drawn = (random.random((rows, columns)) ** 3 * count).astype(int)
    effects = random.normal(size=(count, columns))[drawn, np.arange(columns)]
    return drawn, targets(random, effects.sum(axis=1) / np.sqrt(columns), loss)


def categories(rows: int, columns: int = 10, count: int = 1000, loss: str = "logistic") -> pl.DataFrame:
    drawn, y = levels(rows, columns, count, loss)
    frame = named("c", drawn)
    return frame.select(pl.format("v{}", name).alias(name) for name in frame.columns).with_columns(y=y)


def texts(rows: int) -> pl.DataFrame:
    frame = categories(rows, 20, 20_000)
    return frame.select(pl.concat_str(pl.exclude("y"), separator=" ").alias("text"), "y")


def sparse(rows: int) -> pl.DataFrame:
    """Fifty of a million features in each row, one from each stretch, as svmlight writes them."""
    drawn, y = levels(rows, 50, 20_000, "logistic")
    frame = named("i", drawn + 20_000 * np.arange(50)).hstack(
        named("v", (0.5 + generator().random(drawn.shape)).round(3))
    )
    pairs = (pl.format("{}:{}", f"i{index}", f"v{index}") for index in range(50))
    return frame.select(pairs=pl.concat_str(pairs, separator=" ")).with_columns(y=y)


def contexts(rows: int, actions: int) -> pl.DataFrame:
    """The shape of UCI's pen digits: 16 whole numbers from 0 to 100, and the label `y`."""
    random = generator()
    labels = random.integers(0, actions, rows)
    values = random.uniform(20, 80, (actions, 16))[labels] + random.normal(0, 20, (rows, 16))
    return named("x", values.clip(0, 100).astype(int)).with_columns(y=labels + 1)


def log(rows: int, actions: int) -> pl.DataFrame:
    """Even draws, their rewards, and the actions of another policy."""
    random = generator()
    drawn, other = random.integers(0, actions, (2, rows))
    rewards = 1 * (random.random(rows) < random.uniform(0.05, 0.15, actions)[drawn])
    names = np.array([f"a{index}" for index in range(actions)])
    columns = {
        "action": names[drawn],
        "p": np.full(rows, 1 / actions),
        "reward": rewards,
        "rule": names[other],
    }
    return pl.DataFrame(columns)


def forecasts(rows: int, forecasters: int) -> pl.DataFrame:
    """Forecasts of `y` with a common error, and biases and noise of their own."""
    random = generator()
    level = 1000 + 200 * np.sin(np.arange(rows) / 50)
    biases, scales = random.normal(0, 5, forecasters), random.uniform(5, 30, forecasters)
    values = level[:, None] + random.normal(biases, scales, (rows, forecasters))
    return named("f", values.round(2)).with_columns(y=(level + random.normal(0, 10, rows)).round(2))


def market(days: int, assets: int) -> pl.DataFrame:
    """Price relatives with one common factor."""
    random = generator()
    own = random.uniform(0.01, 0.03, assets) * random.normal(size=(days, assets))
    return named("s", np.exp(0.008 * random.normal(size=(days, 1)) + own).round(5))


def demands(rounds: int, services: int = 1) -> pl.DataFrame:
    """A daily wave with noise, every five minutes."""
    random = generator()
    wave = 1 + 0.4 * np.sin(2 * np.pi * np.arange(rounds)[:, None] / 288 + random.uniform(0, 6, services))
    columns = {
        "time": np.repeat(1_700_000_000 + 300 * np.arange(rounds), services),
        "service": np.tile([f"s{index}" for index in range(services)], rounds),
        "load": (100 * wave * random.lognormal(0, 0.1, wave.shape)).round(1).ravel(),
    }
    return pl.DataFrame(columns).drop([] if services > 1 else ["service"])


def requests(pairs: int) -> pl.DataFrame:
    """For each row of ten columns, an ask and its outcome as two lines."""
    asked = pl.struct("id", ask=pl.struct(pl.exclude("id", "y"))).struct.json_encode()
    told = pl.struct("id", tell="y").struct.json_encode()
    return dense(pairs, 10).with_row_index("id").select(pl.concat_str(asked, told, separator="\n"))


def for_vowpal_wabbit(frame: pl.DataFrame) -> pl.DataFrame:
    """Numbers share a namespace. A column of texts has its own, whose name is a letter from a on."""
    numbers = [name for name, kind in frame.schema.items() if kind.is_numeric() and name != "y"]
    words = [name for name in frame.columns if name not in (*numbers, "y")]
    parts = [pl.col("y"), *([pl.lit("|")] if numbers else [])]
    parts += [pl.format(f"{index}:{{}}", name) for index, name in enumerate(numbers)]
    parts += [pl.format(f"|{chr(ord('a') + index)} {{}}", name) for index, name in enumerate(words)]
    return frame.select(pl.concat_str(parts, separator=" "))


def file(form: str, make: Maker, *arguments: Any) -> Path:
    """The input that `make` gives, as csv, parquet, jsonl, svm, vw or lines. It is written once."""
    path = Options.folder / f"{make.__name__}-{'-'.join(map(str, arguments))}.{form}"
    if not path.exists():
        frame = make(*arguments)
        if form in ("csv", "parquet", "jsonl"):
            getattr(frame, f"write_{form.replace('jsonl', 'ndjson')}")(path)
        else:
            frame = for_vowpal_wabbit(frame) if form == "vw" else frame
            frame = frame.select("y", "pairs") if form == "svm" else frame
            frame.write_csv(path, include_header=False, separator=" ", quote_style="never")
    return path
