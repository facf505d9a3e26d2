"""The command `portfolio`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Literal, TypeAlias

from ._convert import Path
from ._tasks import Data, Options, run, task
from .results import PortfolioResult

if TYPE_CHECKING:
    from typing_extensions import Unpack

Strategy: TypeAlias = Literal[
    "blend", "uniform", "buy-and-hold", "eg", "ons", "leader", "ogd", "olmar", "pamr"
]


@task("portfolio", holdings="The weights that are held at the start, by asset; what they leave of 1 is cash")
def portfolio(
    data: Data,
    *,
    input: Literal["prices", "relatives"] | None = None,
    by: str | None = None,
    price: str | None = None,
    learner: Strategy | Sequence[Strategy] | None = None,
    holdings: Mapping[str, float] | None = None,
    cost_per_side: float | None = None,
    max_weight: float | None = None,
    max_volatility: float | None = None,
    max_cvar: float | None = None,
    max_drawdown: float | None = None,
    max_turnover: float | None = None,
    delist_after: int | None = None,
    step: float | None = None,
    risk_penalty: float | None = None,
    turnover_penalty: float | None = None,
    olmar_window: int | None = None,
    olmar_epsilon: float | None = None,
    pamr_epsilon: float | None = None,
    assets: Sequence[str] = (),
    drop: Sequence[str] = (),
    trust_input: bool = False,
    decisions: Path | None = None,
    state: Path | None = None,
    **options: Unpack[Options],
) -> PortfolioResult:
    """Rebalances a portfolio. `data` has a column for each asset and a row for each period, oldest first.

    NaN is a missing price. A long table has a row for each date and asset, and `by` names the assets.
    Of several learners the first is held, and `learners` in the result compares them all.

    Beside the command's keys, the result has `weights`, with a row of what was held in each period, and
    `log_wealth_history`. `state` is a file to continue or to create, which the command line reads too.
    """
    result = PortfolioResult(run("portfolio", data, locals()))
    result._shape("weights", lambda flat: flat.reshape(-1, len(result.assets)))
    return result
