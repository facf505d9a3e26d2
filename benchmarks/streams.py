"""Generated data for the benchmarks, in our formats and in Vowpal Wabbit's."""

from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

BLOCK = 20_000


def labels(random: np.random.Generator, margins: NDArray[np.float64]) -> NDArray[np.int64]:
    return np.where(margins + random.logistic(size=len(margins)) > 0, 1, -1)


def narrow(path: Path, rows: int, for_peer: Path | None = None) -> None:
    """Nine columns of different scales, with three decimals."""
    random = np.random.default_rng(0)
    weights, scales = random.normal(size=9), 10 ** random.uniform(0, 2, 9)
    values = random.normal(size=(rows, 9))
    frame = pd.DataFrame((values * scales).round(3), columns=list("abcdefghi"))
    frame.insert(0, "y", labels(random, values @ weights))
    frame.to_csv(path, index=False)
    if for_peer:
        np.savetxt(for_peer, frame.to_numpy(), fmt="%d | " + " ".join(f"{index}:%.7g" for index in range(9)))


def sparse(path: Path, rows: int, for_peer: Path) -> None:
    """Fifty of a million features in each row, one from each stretch, the low indices most often."""
    random = np.random.default_rng(0)
    weights, stretch = random.normal(size=1_000_000), 1_000_000 // 50
    with path.open("w") as ours, for_peer.open("w") as theirs:
        for _ in range(rows // BLOCK):
            indices = (random.random((BLOCK, 50)) ** 3 * stretch).astype(np.int64) + stretch * np.arange(50)
            values = random.random((BLOCK, 50)).round(3) + 0.5
            targets = labels(random, (weights[indices] * values).sum(1) / 2)
            for target, row, entries in zip(targets, indices.tolist(), values.tolist(), strict=True):
                pairs = " ".join(map("{}:{:.4g}".format, row, entries))
                ours.write(f"{target} {pairs}\n")
                theirs.write(f"{target} | {pairs}\n")


def market(days: int, assets: int) -> pd.DataFrame:
    """Price relatives with one common factor."""
    random = np.random.default_rng(0)
    returns = 0.008 * random.normal(size=(days, 1)) + random.uniform(0.01, 0.03, assets) * random.normal(
        size=(days, assets)
    )
    return pd.DataFrame(np.exp(0.0003 + returns).round(5), columns=[f"s{index}" for index in range(assets)])
