"""The command `learn`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from ._convert import Path
from ._stream import Method
from ._tasks import Data, Options, run, task
from .results import LearnResult

if TYPE_CHECKING:
    from typing_extensions import Unpack


@task("learn")
def learn(
    data: Data,
    target: str | None = None,
    *,
    loss: str | None = None,
    quantile: float | None = None,
    classes: Sequence[str] = (),
    weight: str | None = None,
    interval: float | None = None,
    ahead: str | int | None = None,
    issued: str | None = None,
    period: str | int | None = None,
    positive: str | float | None = None,
    drop: Sequence[str] = (),
    categorical: Sequence[str] = (),
    cross: Sequence[str] = (),
    text: Sequence[str] = (),
    no_calendar: bool = False,
    learner: Method | None = None,
    ridge: float | None = None,
    radius: float | None = None,
    delay: int | None = None,
    batch: int | None = None,
    served: str | None = None,
    max_loss: float | None = None,
    no_hindsight: bool = False,
    predictions: Path | None = None,
    by: str | Sequence[str] | None = None,
    state: Path | None = None,
    **options: Unpack[Options],
) -> LearnResult:
    """Predicts each row of a table before it learns from it.

    Beside the command's keys, the result has the array `predictions`, with one for each row that was scored.
    With `interval` it also has `lower` and `upper`.
    """
    return LearnResult(run("learn", data, locals()))
