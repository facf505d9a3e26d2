"""The command `allocate`, on a table and one choice at a time."""

from __future__ import annotations

import json
import math
from collections.abc import Hashable, Iterable, Mapping, Sequence
from numbers import Integral
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from . import _native
from ._convert import Path, settings, vector
from ._results import Guarantee, Result, guarantee
from ._tasks import Data, Options, run

if TYPE_CHECKING:
    from typing_extensions import Unpack


def span(reward_range: Sequence[float] | str | None) -> str | None:
    """A range of rewards as its flag takes it."""
    if reward_range is None or isinstance(reward_range, str):
        return reward_range
    return ":".join(map(str, reward_range))


def allocate(
    data: Data,
    *,
    label: str | None = None,
    rewards: Sequence[str] = (),
    actions: Sequence[Hashable] = (),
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
    delta: float | None = None,
    state: Path | None = None,
    **options: Unpack[Options],
) -> Result:
    """Replays a table that has every action's reward, and learns from the drawn action's alone.

    An argument means what its flag does. Beside the command's keys, the result has the arrays `action`,
    `probability` and `reward`, with an entry for each round that was scored.
    """
    reward_range = span(reward_range)
    report = run("allocate", data, locals())
    names = np.array([policy["name"] for policy in json.loads(report.json)["policies"]])
    return Result(report, action=names[report.arrays["action"].astype(int)])


class Choice(NamedTuple):
    """An action that was drawn. Its `id` goes back to `Allocator.tell` with the reward."""

    id: int
    action: Any
    probability: float


def _cell(name: str, value: Any) -> Any:
    """A value as JSON can hold it."""
    if hasattr(value, "isoformat"):
        return value.isoformat()
    if isinstance(value, np.datetime64):
        return str(value)
    value = value.item() if isinstance(value, np.generic) else value
    if isinstance(value, float) and not math.isfinite(value):
        raise ValueError(f"{name!r} must be finite, got {value}; None marks a missing value")
    if value is None or isinstance(value, str | int | float):
        return value
    raise TypeError(f"{name!r} must be a number, a text, a date or None, got {value!r}")


def _object(context: Any) -> str:
    if context is None:
        return "{}"
    if hasattr(context, "items"):
        return json.dumps({str(name): _cell(str(name), value) for name, value in context.items()})
    return _object({f"x{index}": value for index, value in enumerate(vector("context", context), 1)})


def _names(names: Iterable[Any]) -> list[str]:
    return [names] if isinstance(names, str) else [str(name) for name in names]


class Allocator:
    """Draws one of several actions for each context, and learns from that action's reward alone.

    `actions` are their names, or their number. `costs` has one for each, in a dict or in their order. `group`
    is a key of the contexts. The other arguments mean what the flags of `regretta allocate` do.
    Allocators that meet the same cases each need a `seed` of their own, or they draw alike.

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
        reward_range: Sequence[float] = (0.0, 1.0),
        explore: float | None = None,
        seed: int = 0,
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
        given = settings(
            actions=_names(self.actions),
            reward_range=reward_range,
            explore=explore,
            seed=seed,
            costs=None if costs is None else [f"{name}={cost}" for name, cost in dict(costs).items()],  # type: ignore[arg-type]
            budget=budget,
            group=group,
            max_gap=max_gap,
            drop=_names(drop),
            categorical=_names(categorical),
            cross=_names(cross),
            text=_names(text),
            no_calendar=no_calendar,
            delta=delta,
        )
        self._native = _native.Allocator(given, max_pending)

    def ask(self, context: Mapping[Any, Any] | ArrayLike | None = None) -> Choice:
        """Draws an action. A context has numbers, texts, dates and None by name, or is a vector x1, x2, .."""
        id, action, probability = self._native.ask(_object(context))
        return Choice(id, self.actions[action], probability)

    def tell(self, id: int, reward: float) -> None:
        """Takes a choice's reward, however late. Until then the certificate counts it at its worst."""
        self._native.tell(id, reward)

    def certificate(self) -> Guarantee:
        """C6: how much more reward the best fixed action, or mix within the budget, can have had in total."""
        return guarantee(self._native.certificate())

    def result(self) -> Result:
        """All that the command would print by now: the intervals, the limits, the windows and the report."""
        return Result(self._native.result())

    def save(self, path: Path) -> None:
        """Writes a state file, which the command line reads too."""
        self._native.save(path)

    @classmethod
    def load(cls, path: Path) -> Allocator:
        """Continues a state file. Its actions are texts."""
        allocator = cls.__new__(cls)
        allocator._native = _native.Allocator.load(path)
        allocator.actions = allocator._native.actions()
        return allocator

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_native": self._native.to_bytes()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state, _native=_native.Allocator.from_bytes(state["_native"]))

    def __repr__(self) -> str:
        return f"Allocator({self.actions!r})"
