"""What each task returns. A field is a key of the command's JSON, or an array over the rounds."""

from collections.abc import KeysView
from typing import Any

from numpy.typing import NDArray

from ._convert import Array
from ._results import Guarantee, Record, Result

__all__ = [
    "AllocateResult",
    "AuditResult",
    "CombineResult",
    "LearnResult",
    "PortfolioResult",
    "ProvisionResult",
    "TaskResult",
]


class _Keys(list[Record]):
    """`result.keys` is a field, and also the method that every mapping has."""

    def __init__(self, result: Result) -> None:
        super().__init__(result.get("keys", ()))
        self._names = KeysView(result)

    def __call__(self) -> KeysView[str]:
        return self._names


class TaskResult(Result):
    """What every task's result has. With `by` it has the totals, and the rest is in each of its `keys`."""

    rounds: int
    """The rounds that were scored, those of a continued state included."""
    unscored: int
    """The decisions whose outcomes have not come."""
    certificate: Guarantee
    """A bound on the regret."""
    attention: list[str]
    """It is empty only when nothing needs any."""
    this_run: Record
    windows: list[Record]
    settings: Record

    @property
    def keys(self) -> _Keys:
        """With `by`: each key's `name`, its cells as `key`, its share of `delta`, and its own result.

        The array `key` has each decision's position in this list.
        """
        return _Keys(self)

    def _series(self) -> list[Record]:
        return self.keys or [self]


class LearnResult(TaskResult):
    """`mean_loss` beside the `baselines` and the `best_fixed` model, the `weights`, and the `predictions`."""

    mean_loss: float
    total_weight: float
    baselines: Record
    best_baseline: Record | None
    own: Record
    """Only with `served`: how regretta's own model did."""
    best_fixed: Record | None
    regret: float | None
    metrics: Record | None
    limit_met: bool | None
    tree_share: float
    """Only with trees: their share of the model's next prediction. The `weights` leave them out."""
    intercept: float
    weights: Record
    predictions: Array
    lower: Array
    """Only with `interval`, as `upper`."""
    upper: Array


class CombineResult(TaskResult):
    """`mean_loss` beside each forecaster's, the `predictions`, and the `weights` of each round."""

    mean_loss: float
    baselines: Record
    best_fixed: Record | None
    regret: float | None
    interval: Record | None
    forecasters: list[str]
    forecaster_losses: Array
    next_weights: Array
    next_bias: float
    upcoming: list[Record]
    predictions: Array
    biases: Array
    weights: Array
    """A row for each round, and a column for each of `forecasters`."""
    lower: Array
    """Only with `interval`, as `upper`."""
    upper: Array


class AllocateResult(TaskResult):
    """`mean_reward`, the `limits`, an interval for each of the `policies`, and each round's `action`."""

    lifts: list[Record]
    """With a `baseline`, that of its own draws. After a log, that of the policy `learnt`."""
    lift_rounds: Record
    logged_rounds: int
    actions: list[str]
    mean_reward: float
    regret: float | None
    spend: float | None
    limit_met: bool | None
    limits: list[Record]
    groups: list[Record]
    policies: list[Record]
    action: NDArray[Any]
    probability: Array
    reward: Array


class AuditResult(TaskResult):
    """A log of draws has `lifts` and `policies`. A log of gradients has `dimension` and `limits`."""

    lifts: list[Record]
    """Each has `name`, `baseline`, `estimate`, `lower`, `upper`, `relative` and `verdict`."""
    best: str | None
    ruled_out: list[str]
    lift_rounds: Record
    """The rounds that the lifts cover, and those that wait."""
    mean_reward: float
    missing_rewards: int
    policies: list[Record]
    dimension: int
    limits: Record | None
    limit_met: bool | None


class PortfolioResult(TaskResult):
    """`wealth` and its risks, the `limits`, the `weights` that were held, and the `next_weights`."""

    wealth: float
    log_wealth: float
    volatility: float
    max_drawdown: float
    turnover: float
    limit_met: bool | None
    limits: list[Record]
    learners: list[Record]
    best_fixed: Record | None
    regret: float | None
    assets: list[str]
    next_weights: Array
    next_cash: float
    weights: Array
    """A row for each period, and a column for each of `assets`."""
    log_wealth_history: Array


class ProvisionResult(TaskResult):
    """`cost` and `shortfall`, the `limits`, each round's `capacity`, and the `next_capacity`."""

    cost: float
    shortfall: float
    short_rounds: float
    limit_met: bool
    limits: list[Record]
    rivals: list[Record]
    best_fixed: Record | None
    regret: float | None
    next_capacity: float | None
    planned: Array
    services: list[Record]
    demand: Array
    capacity: Array
    budget: Array
    service: NDArray[Any]
    """Each round's position in `services`."""
