"""The command `portfolio`."""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal

from ._convert import Path
from ._results import Result
from ._tasks import Data, Options, run

if TYPE_CHECKING:
    from typing_extensions import Unpack


def portfolio(
    data: Data,
    *,
    input: Literal["prices", "relatives"] | None = None,
    learner: Literal["blend", "uniform", "buy-and-hold", "eg", "ons", "leader", "ogd"] | None = None,
    cost_per_side: float | None = None,
    max_weight: float | None = None,
    max_volatility: float | None = None,
    step: float | None = None,
    risk_penalty: float | None = None,
    turnover_penalty: float | None = None,
    drop: Sequence[str] = (),
    trust_input: bool = False,
    decisions: Path | None = None,
    state: Path | None = None,
    **options: Unpack[Options],
) -> Result:
    """Rebalances a portfolio. `data` has a column for each asset and a row for each period, oldest first.

    Beside the command's keys, the result has `weights`, with a row of what was held in each period, and
    `log_wealth_history`. `state` is a file to continue or to create, which the command line reads too.
    """
    report = run("portfolio", data, locals())
    assets = json.loads(report.json)["assets"]
    return Result(report, weights=report.arrays["weights"].reshape(-1, len(assets)))
