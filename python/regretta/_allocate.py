"""The command `allocate`, on a table and one choice at a time."""

from __future__ import annotations

import os
from collections.abc import Hashable, Iterable, Mapping, Sequence
from fractions import Fraction
from numbers import Integral
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ._convert import Id, Path, vector
from ._help import explained
from ._results import Guarantee
from ._session import Session
from ._tasks import Data, Options, run, task
from .results import AllocateResult

if TYPE_CHECKING:
    from typing_extensions import Unpack


@task("allocate")
def allocate(
    data: Data,
    *,
    label: str | None = None,
    rewards: Sequence[str] = (),
    action: str | None = None,
    probability: str | float | Fraction | Mapping[Any, str | float | Fraction] | None = None,
    reward: str | None = None,
    actions: Sequence[Hashable] = (),
    action_features: Path | None = None,
    baseline: Hashable | None = None,
    holdout: float | None = None,
    cap: float | None = None,
    default_reward: float | None = None,
    wait: int | str | None = None,
    limit: Mapping[str, float] | None = None,
    reward_range: Sequence[float] | str | None = None,
    explore: float | None = None,
    seed: int | None = None,
    costs: Mapping[Any, float] | None = None,
    budget: float | None = None,
    group: str | None = None,
    max_gap: float | None = None,
    drop: Sequence[str] = (),
    categorical: Sequence[str] = (),
    cross: Sequence[str] = (),
    text: Sequence[str] = (),
    no_calendar: bool = False,
    delay: int | None = None,
    batch: int | None = None,
    decisions: Path | None = None,
    with_probabilities: bool = False,
    delta: float | None = None,
    by: str | Sequence[str] | None = None,
    state: Path | None = None,
    **options: Unpack[Options],
) -> AllocateResult:
    """Replays a table that has every action's reward, and learns from the drawn action's alone.

    With `action`, `probability` and `reward` it learns a policy from a log, and certifies its lift.
    Beside the command's keys, the result has the arrays `action`, `probability` and `reward`, with an entry
    for each round that was scored.
    """
    if isinstance(probability, Mapping):
        probability = ",".join(f"{name}={share}" for name, share in probability.items())
    probability = None if probability is None else str(probability)
    result = AllocateResult(run("allocate", data, locals()))
    names = [series.actions for series in result._series()]
    firsts = np.cumsum([0, *map(len, names)])[result.get("key", 0)]
    result._shape("action", lambda positions: np.concatenate(names)[firsts + positions.astype(int)])
    return result


class Choice(NamedTuple):
    """An action that was drawn. Its `id` goes back to `Allocator.tell` with the reward."""

    id: Id
    action: Any
    probability: float


@explained(
    "serve allocate",
    actions="Their names, or their number",
    costs="Each action's cost, in a dict or in their order",
    group="The key of the contexts that names each one's group",
    seed="The seed of the draws. Allocators with one seed draw alike, so by default it comes from the system",
)
class Allocator:
    """Draws one of several actions for each context, and learns from that action's reward alone.

    It is a `Session` of `allocate` whose actions may be any values.

    >>> allocator = Allocator(["email", "call"])
    >>> choice = allocator.ask({"age": 41, "plan": "basic"})
    >>> allocator.tell(choice.id, 1.0)
    >>> choice.probability
    0.5
    """

    def __init__(
        self,
        actions: Iterable[Hashable] | int,
        *,
        action_features: Path | None = None,
        baseline: Hashable | None = None,
        holdout: float | None = None,
        cap: float | None = None,
        default_reward: float | None = None,
        wait: int | str | None = None,
        limit: Mapping[str, float] | None = None,
        reward_range: Sequence[float] = (0.0, 1.0),
        explore: float | None = None,
        seed: int | None = None,
        costs: Mapping[Any, float] | Sequence[float] | None = None,
        budget: float | None = None,
        group: str | None = None,
        max_gap: float | None = None,
        drop: Sequence[str] = (),
        categorical: Sequence[str] = (),
        cross: Sequence[str] = (),
        text: Sequence[str] = (),
        no_calendar: bool = False,
        max_pending: int | None = None,
        delta: float = 0.05,
    ) -> None:
        settings = {name: value for name, value in locals().items() if name != "self"}
        if isinstance(actions, str):
            raise TypeError(f"actions must be a list of names, or their number, got {actions!r}")
        # A count past the limit is refused below, without making that many.
        listed = range(min(int(actions), 10**5)) if isinstance(actions, Integral) else actions
        self.actions: list[Any] = list(listed)  # type: ignore[arg-type]
        if not self.actions:
            raise ValueError("there must be at least one action")
        if costs is not None and not hasattr(costs, "items"):
            if len(costs) != len(self.actions):
                raise ValueError(f"there are {len(self.actions)} actions, and {len(costs)} costs")
            costs = dict(zip(self.actions, costs, strict=True))
        self._attach(Session("allocate", **{**settings, "actions": self.actions, "costs": costs}))

    def _attach(self, session: Session) -> None:
        self._session = session
        self._by_name = {str(action).strip(): action for action in self.actions}

    def ask(
        self,
        context: Mapping[Any, Any] | ArrayLike | None = None,
        id: Id | None = None,
        *,
        actions: Iterable[Hashable] | Mapping[Any, Any] | None = None,
    ) -> Choice:
        """Draws an action. A context has its cells by name, or is a vector x1, x2, .. You may bring an id.

        `actions` are those that are available this time, or a dict of each one's features. New ones may join.
        """
        if context is not None and not hasattr(context, "items"):
            context = {
                f"x{index}": value for index, value in enumerate(vector("context", context).tolist(), 1)
            }
        offered = {}
        if isinstance(actions, str):
            raise TypeError(f"actions must be a list of names, or a dict of features, got {actions!r}")
        if actions is not None:
            offered = {str(action).strip(): action for action in actions}
            cell = (
                {name: actions[own] for name, own in offered.items()}
                if isinstance(actions, Mapping)
                else [*offered]
            )
            context = {**({} if context is None else context), "actions": cell}  # type: ignore[dict-item]
        answer = self._session._ask(context, id)
        name = answer["action"].strip()
        return Choice(answer["id"], offered.get(name, self._by_name.get(name, name)), answer["probability"])

    def tell(self, id: Id, reward: float | None, **outcomes: float) -> None:
        """Takes a choice's reward, however late, also one of 0. Until then it counts at its worst.

        `outcomes` are those that have a `limit`, by name.
        """
        told = int(reward) if isinstance(reward, bool | np.bool_) else reward
        self._session.tell(id, {"reward": told, **outcomes} if outcomes else told)

    def certificate(self) -> Guarantee:
        """C6: how much more reward the best fixed action, or mix within the budget, can have had in total."""
        return self.result().certificate

    def result(self) -> AllocateResult:
        """All that the command would print by now: the intervals, the limits, the windows and the report."""
        return AllocateResult(self._session._native.result())

    def save(self, path: Path) -> None:
        """Writes a state file, which the command line reads too."""
        self._session._native.save(path)

    @classmethod
    def load(cls, path: Path) -> Allocator:
        """Continues a state file. Its actions are texts."""
        os.stat(path)  # A session would start anew where there is no file.
        allocator, session = cls.__new__(cls), Session("allocate", path)
        allocator.actions = list(session.result().actions)
        allocator._attach(session)
        return allocator

    def __getstate__(self) -> dict[str, Any]:
        own = {name: value for name, value in self.__dict__.items() if name not in ("_session", "_by_name")}
        return {**own, "_native": self._session._native.to_bytes()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        self._attach(Session._restored("allocate", self.__dict__.pop("_native")))

    def __repr__(self) -> str:
        return f"Allocator({self.actions!r})"
