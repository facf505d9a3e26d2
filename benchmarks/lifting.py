"""The rows needed to call a winner, beside other sequential intervals at 95%, on the same even A/B logs."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd
from harness import Options, command, header, line

RATES = [(0.10, 0.15), (0.02, 0.03), (0.02, 0.024)]
LOGS, LOOKS = 9, 40
# A method takes whether each row is B's, the rewards and the looks, and says at each look whether B has won.
Method = Callable[[Any, Any, list[int]], Iterator[bool]]


def ours(is_b: Any, won: Any, looks: list[int]) -> Iterator[bool]:
    path, log = Options.folder / "lift.parquet", pd.DataFrame({"a": np.where(is_b, "B", "A"), "r": won})
    for rows in looks:
        log[:rows].to_parquet(path)
        yield command("audit", path, "--action", "a", "--reward", "r", "--probability", 0.5)["best"] == "B"


def betting(is_b: Any, won: Any, looks: list[int]) -> Iterator[bool]:
    """The hedged capital on the weighted difference, scaled to [0, 1]. Its interval excludes 0 at 1/alpha."""
    vars(np).setdefault("float_", np.float64)  # It was written for NumPy 1.
    from confseq.betting import betting_mart  # type: ignore[import-not-found]

    differences = np.where(is_b, won, -won)
    capital = betting_mart((1 + differences) / 2, 0.5, alpha=0.05)
    return (capital[rows - 1] > 20 and differences[:rows].sum() > 0 for rows in looks)


def estimators(is_b: Any, won: Any, looks: list[int]) -> Iterator[bool]:
    """It has an interval for each policy, and none for a difference. So B wins once the two part."""
    from estimators.bandits.cs import Interval  # type: ignore[import-not-found]

    intervals = [Interval(), Interval()]
    for start, end in zip([0, *looks], looks, strict=False):
        for action, reward in zip(is_b[start:end].tolist(), won[start:end].tolist(), strict=True):
            for policy, interval in enumerate(intervals):
                interval.add_example(0.5, reward, float(action == policy))
        yield intervals[1].get(0.05)[0] > intervals[0].get(0.05)[1]


def asymptotic(is_b: Any, won: Any, looks: list[int]) -> Iterator[bool]:
    """A normal mixture with the estimated variance, tuned to 5,000 rows. It is approximate."""
    tuning = (-2 * math.log(0.05) + math.log(1 - 2 * math.log(0.05))) / 5000
    for rows in looks:
        a, b = won[:rows][~is_b[:rows]], won[:rows][is_b[:rows]]
        spread = rows * tuning + 1
        factor = 2 * spread * math.log(math.sqrt(spread) / 0.05) / (rows * tuning)
        yield b.mean() - a.mean() > math.sqrt(factor * (a.var() / len(a) + b.var() / len(b)))


METHODS: dict[str, Method] = {
    "regretta": ours,
    "confseq's betting": betting,
    "VW's `estimators`": estimators,
    "asymptotic sequence (approximate)": asymptotic,
}


def needed(method: Method, rates: tuple[float, float], planned: int) -> str:
    looks, stops = np.geomspace(planned / 8, planned * 8, LOOKS).astype(int).tolist(), []
    for log in range(LOGS):
        random = np.random.default_rng([Options.seed, log])
        is_b = random.random(looks[-1]) < 0.5
        won = 1.0 * (random.random(looks[-1]) < np.where(is_b, rates[1], rates[0]))
        try:
            verdicts = zip(looks, method(is_b, won, looks), strict=True)
            stops.append(next((rows for rows, has_won in verdicts if has_won), math.inf))
        except ImportError:
            return "not installed"
    median = np.median(stops)
    return f"{median:,.0f}" if math.isfinite(median) else f"over {looks[-1]:,}"


def table() -> None:
    title = f"Rows to call a winner: the median of {LOGS} logs, each read {LOOKS} times"
    header(title, ["Rates", "fixed t-test, for 80% power", *METHODS])
    for a, b in RATES:
        planned = round(2 * (1.96 + 0.8416) ** 2 * (a * (1 - a) + b * (1 - b)) / (b - a) ** 2)
        line(
            f"{a:.1%} and {b:.1%}",
            f"{planned:,}",
            *(needed(way, (a, b), planned) for way in METHODS.values()),
        )
