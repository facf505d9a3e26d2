"""The commands `bound`, `audit`, `portfolio` and `provision`. An argument means what its flag does."""

from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from . import _native
from ._convert import Array, Path, floats, is_pandas, settings, split_time
from ._results import Result
from ._sets import Set


def bound(
    *,
    strong_convexity: float | None = None,
    gradient_bound: float | None = None,
    noise: float | None = None,
    diameter: float | None = None,
    dimension: int | None = None,
    horizon: int | None = None,
    delta: float | None = None,
    average_regret: float | None = None,
    sure_gradient_bound: float | None = None,
    loss_noise: float | None = None,
    value_noise: float | None = None,
    value_bound: float | None = None,
    inner_radius: float | None = None,
    constraints: int | None = None,
    constraint_lipschitz: float | None = None,
    constraint_bound: float | None = None,
    constraint_noise: float | None = None,
    slater_margin: float | None = None,
) -> Result:
    """Every bound that applies to these constants, which default to those of the paper's Experiment 1.

    >>> round(bound(noise=0.15).bounds.theorem_1.value, 1)
    113.2
    """
    return Result(_native.bound(settings(**locals())))


def _table(name: str, values: ArrayLike) -> Array:
    """A vector stands for one column."""
    array = floats(name, values, 1, 2)
    if array.size == 0:
        raise ValueError(f"{name} is empty")
    return array.reshape(len(array), -1)


def audit(
    decisions: ArrayLike,
    gradients: ArrayLike,
    set: Set | str,
    *,
    constraint_values: ArrayLike | None = None,
    constraint_gradients: ArrayLike | None = None,
    strong_convexity: float | None = None,
    noise: float | None = None,
    gradient_bound: float | None = None,
    one_comparator: bool = False,
    constraint_noise: float | None = None,
    tolerance: float | None = None,
    delta: float | None = None,
) -> Result:
    """Certifies a log with a row for each round. `Certifier` says which argument gives which certificate.

    `constraint_values` has shape (rounds, constraints), and `constraint_gradients` one more axis at the end.
    """
    parts = [_table("decisions", decisions), _table("gradients", gradients)]
    rounds, dimension = parts[0].shape
    if parts[1].shape != parts[0].shape:
        raise ValueError(f"decisions have shape {parts[0].shape}, and gradients {parts[1].shape}")
    space = Set(set, dimension) if isinstance(set, str) else set
    if space.dimension != dimension:
        raise ValueError(f"the set has dimension {space.dimension}, and the decisions {dimension}")
    count = 0
    if constraint_values is not None and constraint_gradients is not None:
        values = _table("constraint_values", constraint_values)
        slopes, count = floats("constraint_gradients", constraint_gradients, 1, 2, 3), values.shape[1]
        shape = (rounds, count, dimension)
        if len(values) != rounds or slopes.squeeze().shape != tuple(size for size in shape if size != 1):
            raise ValueError(
                f"the constraints need shapes {shape[:2]} and {shape}, got {values.shape} and {slopes.shape}"
            )
        parts += [values, slopes.reshape(rounds, -1)]
    elif constraint_values is not None or constraint_gradients is not None:
        raise ValueError("constraint_values and constraint_gradients go together")
    known = settings(
        set=set if isinstance(set, str) else repr(set),
        strong_convexity=strong_convexity,
        noise=noise,
        gradient_bound=gradient_bound,
        one_comparator=one_comparator,
        constraint_noise=constraint_noise,
        tolerance=tolerance,
        delta=delta,
    )
    return Result(_native.audit(np.hstack(parts), space._native, count, known))


def portfolio(
    data: ArrayLike,
    *,
    input: Literal["prices", "relatives"] | None = None,
    learner: Literal["blend", "uniform", "buy-and-hold", "eg", "ons", "leader", "ogd"] | None = None,
    cost_per_side: float | None = None,
    max_weight: float | None = None,
    max_volatility: float | None = None,
    step: float | None = None,
    risk_penalty: float | None = None,
    turnover_penalty: float | None = None,
    trust_input: bool = False,
    state: Path | None = None,
) -> Result:
    """Rebalances a portfolio. `data` has a column for each asset and a row for each period, oldest first.

    Beside the command's keys, the result has `weights`, with a row of what was held in each period, and
    `log_wealth_history`. `state` is a file to continue or to create, which the command line reads too.
    """
    rules = settings(**{name: value for name, value in locals().items() if name not in ("data", "state")})
    frame, times = split_time(data)
    quotes = _table("data", frame)
    if len(quotes) == 1 and input != "relatives" and state is None:
        raise ValueError("one row of prices makes no period")
    names = [str(name) for name in getattr(frame, "columns", range(1, quotes.shape[1] + 1))]
    report = _native.portfolio(quotes, names, times, rules, state)
    return Result(report, weights=report.arrays["weights"].reshape(-1, len(names)))


def provision(
    demand: ArrayLike,
    *,
    max_shortfall: float | None = None,
    period: int | None = None,
    max_demand: float | None = None,
    learner: Literal["paced", "paper", "primal-dual"] | None = None,
    horizon: int | None = None,
    capacity: ArrayLike | None = None,
    state: Path | None = None,
) -> Result:
    """Chooses a capacity before each demand, or scores those in `capacity`. Check `limit_met` in the result.

    Beside the command's keys, the result has the arrays `demand`, `capacity` and `budget` for the scored
    rounds. `state` is a file to continue or to create, which the command line reads too.
    """
    series, times = split_time(demand)
    given: dict[str, Any] = (
        {"demand": series} if capacity is None else {"demand": series, "capacity": capacity}
    )
    columns = [_table(name, values) for name, values in given.items()]
    if any(column.shape != (len(columns[0]), 1) for column in columns):
        shapes = " and ".join(str(column.shape) for column in columns)
        raise ValueError(f"{' and '.join(given)} must be one number for each round, got shape {shapes}")
    if len(columns[0]) <= (period or 1) and state is None:
        raise ValueError(f"all {len(columns[0])} rows are warm-up, as period is {period or 1}")
    capacity_name = getattr(capacity, "name", None) if is_pandas(capacity) else None
    terms = settings(
        max_shortfall=max_shortfall,
        period=period,
        max_demand=max_demand,
        learner=learner,
        horizon=horizon,
        capacity=None if capacity is None else str(capacity_name or "capacity"),
    )
    return Result(_native.provision(np.hstack(columns), list(given), times, terms, state))
