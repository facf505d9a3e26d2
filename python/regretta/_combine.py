"""The command `combine`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal

from ._convert import Path
from ._tasks import Data, Options, run, task
from .results import CombineResult

if TYPE_CHECKING:
    from typing_extensions import Unpack


@task("combine")
def combine(
    data: Data,
    target: str | None = None,
    *,
    drop: Sequence[str] = (),
    convex: bool = False,
    loss: Literal["squared", "absolute", "quantile"] | None = None,
    quantile: float | None = None,
    interval: float | None = None,
    ahead: str | int | None = None,
    issued: str | None = None,
    delay: int | None = None,
    batch: int | None = None,
    predictions: Path | None = None,
    with_weights: bool = False,
    by: str | Sequence[str] | None = None,
    state: Path | None = None,
    **options: Unpack[Options],
) -> CombineResult:
    """Mixes the other columns' forecasts of `target`, row by row.

    Beside the command's keys, the result has arrays with an entry for each scored row: `predictions`,
    `biases`, `weights` with a column for each of `forecasters`, and with `interval` also `lower` and `upper`.

    >>> rows = {"sold": [10, 12, 11], "model": [11, 13, 12], "planner": [9, None, 10]}
    >>> combine(rows, "sold", convex=True).weights[1].tolist()
    [1.0, 0.0]
    """
    result = CombineResult(run("combine", data, locals()))
    result._shape("weights", lambda flat: flat.reshape(-1, len(result._series()[0].forecasters)))
    return result
