"""The commands `bound` and `audit`."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from fractions import Fraction
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from . import _native
from ._convert import Array, Path, floats, settings
from ._help import explained
from ._results import Result
from ._sets import Set
from ._tasks import Data, Options, run, task
from .results import AuditResult

if TYPE_CHECKING:
    from typing_extensions import Unpack


@explained("bound")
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


@task(
    "audit",
    decisions="A bandit or A/B log as a frame or a path, or else the decisions, with a row for each round",
    gradients="The gradient of each round's loss at its decision",
    set='The set of decisions: a `Set`, or a description such as "ball:1"',
    constraint_values="Each constraint's value at each decision",
    constraint_gradients="Each constraint's gradient at each decision",
)
def audit(
    decisions: Data,
    gradients: ArrayLike | None = None,
    set: Set | str | None = None,
    *,
    action: str | None = None,
    probability: str | float | Fraction | Mapping[Hashable, str | float | Fraction] | None = None,
    reward: str | None = None,
    cost: str | None = None,
    baseline: Hashable | None = None,
    margin: float | None = None,
    covariates: Sequence[str] = (),
    cap: float | None = None,
    default_reward: float | None = None,
    count: str | None = None,
    reward_range: Sequence[float] | str | None = None,
    least_probability: float | None = None,
    actions: Sequence[Hashable] = (),
    policy: Sequence[str] = (),
    target_probability: Sequence[str] = (),
    constraint_values: ArrayLike | None = None,
    constraint_gradients: ArrayLike | None = None,
    strong_convexity: float | None = None,
    noise: float | None = None,
    gradient_bound: float | None = None,
    one_comparator: bool = False,
    constraint_noise: float | None = None,
    tolerance: float | None = None,
    delta: float | None = None,
    by: str | Sequence[str] | None = None,
    state: Path | None = None,
    **options: Unpack[Options],
) -> AuditResult:
    """Certifies a log with a row for each round.

    A bandit or A/B log is one table, whose columns `action`, `probability` and `reward` name. The result
    has the `lifts` over the `baseline`. `probability` may be a dict, of each action's number or column.

    Otherwise pass the decisions, their gradients and the set; `Certifier` says which argument gives which
    certificate. `constraint_values` has shape (rounds, constraints), and `constraint_gradients` one more
    axis.
    """
    logged = ("decisions", "gradients", "constraint_values", "constraint_gradients")
    known = {name: value for name, value in locals().items() if name not in (*logged, "logged")}
    if isinstance(probability, Mapping):
        known["probability"] = ",".join(f"{name}={share}" for name, share in probability.items())
    elif probability is not None:
        known["probability"] = str(probability)
    known["baseline"] = None if baseline is None else str(baseline)
    if gradients is None:
        if constraint_values is not None or constraint_gradients is not None or isinstance(set, Set):
            raise TypeError("audit() needs the gradients beside the decisions")
        return AuditResult(run("audit", decisions, known))
    if set is None:
        raise TypeError("audit() needs the set of decisions beside their gradients")
    parts = [_table("decisions", decisions), _table("gradients", gradients)]
    rounds, dimension = parts[0].shape
    if parts[1].shape != parts[0].shape:
        raise ValueError(f"decisions have shape {parts[0].shape}, and gradients {parts[1].shape}")
    space = Set(set, dimension) if isinstance(set, str) else set
    if space.dimension != dimension:
        raise ValueError(f"the set has dimension {space.dimension}, and the decisions {dimension}")
    limits = 0
    if constraint_values is not None and constraint_gradients is not None:
        values = _table("constraint_values", constraint_values)
        slopes, limits = floats("constraint_gradients", constraint_gradients, 1, 2, 3), values.shape[1]
        shape = (rounds, limits, dimension)
        if len(values) != rounds or slopes.squeeze().shape != tuple(size for size in shape if size != 1):
            raise ValueError(
                f"the constraints need shapes {shape[:2]} and {shape}, got {values.shape} and {slopes.shape}"
            )
        parts += [values, slopes.reshape(rounds, -1)]
    elif constraint_values is not None or constraint_gradients is not None:
        raise ValueError("constraint_values and constraint_gradients go together")
    axes = range(1, dimension + 1)
    constraints = [f"q{index}" for index in range(1, limits + 1)]
    names = [f"{letter}{axis}" for letter in "xg" for axis in axes] + constraints
    names += [f"{constraint}_g{axis}" for constraint in constraints for axis in axes]
    known["set"] = set if isinstance(set, str) else repr(set)
    return AuditResult(run("audit", dict(zip(names, np.hstack(parts).T, strict=True)), known, space._native))
