"""The command `provision`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal

from numpy.typing import ArrayLike

from . import _frames
from ._convert import Path
from ._tasks import Data, Options, run, task
from .results import ProvisionResult

if TYPE_CHECKING:
    from typing_extensions import Unpack


def _with_capacity(demand: Data, capacity: ArrayLike, name: str) -> _frames.Frame:
    demands, capacities = _frames.frame(demand), _frames.frame(capacity, "capacity")
    given = capacities.columns[len(capacities.index_columns) :]
    if len(given) != 1:
        raise ValueError(f"capacity must be one number for each round, got {len(given)} columns")
    renamed = [(f"{label} demanded" if label == name else label, cells) for label, cells in demands.columns]
    return demands._replace(columns=[*renamed, (name, given[0][1])])


@task(
    "provision",
    demand="The demands, oldest first: a series, an array, a frame or a path",
    column="The column of demands, in a table with several",
    capacity="Score these capacities, or those in the column of this name, and choose none",
)
def provision(
    demand: Data,
    *,
    max_shortfall: float | None = None,
    max_short_rounds: float | None = None,
    limit_window: int | None = None,
    period: int | str | Sequence[int | str] | None = None,
    ignore_times: bool = False,
    lead: int | None = None,
    replica_size: float | None = None,
    min_capacity: float | None = None,
    max_capacity: float | None = None,
    cooldown: int | None = None,
    max_demand: float | None = None,
    by: str | Sequence[str] | None = None,
    counter: bool = False,
    write_off: bool = False,
    learner: Literal["paced", "paper", "primal-dual"] | None = None,
    horizon: int | None = None,
    capacity: ArrayLike | None = None,
    column: str | None = None,
    decisions: Path | None = None,
    state: Path | None = None,
    **options: Unpack[Options],
) -> ProvisionResult:
    """Chooses a capacity before each demand, or scores those in `capacity`. Check `limit_met` in the result.

    `column` names the demands in a table with several columns, and `capacity` may then be a name too. Beside
    the command's keys, the result has the arrays `demand`, `capacity` and `budget` for the scored rounds,
    and `service` with each one's position in `services`.
    `state` is a file to continue or to create, which the command line reads too.
    """
    arguments = dict(locals())
    arguments["demand"] = arguments.pop("column")
    if capacity is not None and not isinstance(capacity, str):
        arguments["capacity"] = str(getattr(capacity, "name", None) or "capacity")
        demand = _with_capacity(demand, capacity, arguments["capacity"])
    result = ProvisionResult(run("provision", demand, arguments))
    result._shape("service", lambda positions: positions.astype(int))
    return result
