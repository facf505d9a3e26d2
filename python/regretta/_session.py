"""Any task, one round at a time."""

import json
import os
import pathlib
from collections.abc import Iterable, Mapping
from typing import Any, Literal, TypeAlias

import numpy as np

from . import _frames, _native, results
from ._convert import Id, Path, new_id, written_id
from ._results import Record
from ._tasks import task_settings
from .errors import LockedError

Task: TypeAlias = Literal["learn", "combine", "allocate", "audit", "portfolio", "provision"]


def _cell(value: Any) -> Any:
    """What JSON has for a value that is none of its own types."""
    if isinstance(value, np.ndarray) and value.ndim:
        return list(value)
    if hasattr(value, "items"):
        return {str(name): cell for name, cell in value.items()}
    if isinstance(value, np.number | np.bool_) and not isinstance(value, np.timedelta64 | np.complexfloating):
        return value.item()
    text = _frames.text(value)
    if text is None or hasattr(value, "isoformat") or isinstance(value, np.datetime64):
        return text
    try:
        return float(text)
    except ValueError:
        raise TypeError(f"a cell must be a number, a text, a date or None, got {value!r}") from None


_encode = json.JSONEncoder(default=_cell, check_circular=False, separators=(",", ":")).encode


def _version(path: Path) -> tuple[int, int, int] | None:
    """It differs once the file has been written or replaced."""
    try:
        status = os.stat(path)
    except FileNotFoundError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns


class Session:
    """A task that is asked for each decision and told its outcome, at any later time and in any order.

    It is `regretta serve` without the pipe, and the two can take turns on one state file. A call that is
    refused changes nothing. Threads may share a session, and it pickles.

    >>> session = Session("learn", loss="quantile", quantile=0.9)
    >>> decision = session.ask({"size": 3, "colour": "red"})
    >>> session.tell(decision.id, 16)
    >>> session.result().rounds
    1

    Parameters
    ----------
    task
        learn, combine, allocate, audit, portfolio or provision.
    state
        A file to continue, or for `save` to create.
    **settings
        The flags of `regretta serve TASK`, with `_` for `-`. The task's function explains most of them.
    """

    def __init__(self, task: Task, state: Path | None = None, **settings: Any) -> None:
        if f"{task.title()}Result" not in results.__all__[:-1]:
            raise ValueError(
                f"task must be learn, combine, allocate, audit, portfolio or provision, got {task!r}"
            )
        self._task, self._delta = task.lower(), settings.pop("delta", None)
        self._settings = task_settings(settings)
        self._path = None if state is None else pathlib.Path(state).absolute()
        self._version = None if self._path is None else _version(self._path)
        self._open(
            None
            if state is None or self._version is None
            else (os.fspath(state), pathlib.Path(state).read_bytes())
        )
        if self._task == "allocate":
            self._native.start([settings["group"]] if settings.get("group") else [])

    def _open(self, stored: tuple[str, bytes] | None) -> None:
        self._native = _native.Session(self._task, self._settings, self._delta, stored)

    @classmethod
    def _restored(cls, task: Task, state: bytes) -> "Session":
        session = cls.__new__(cls)
        session.__setstate__(
            {
                "_task": task,
                "_settings": "{}",
                "_delta": None,
                "_path": None,
                "_version": None,
                "_native": state,
            }
        )
        return session

    def _ask(self, row: Any, id: Id | None, served: float | None = None) -> dict[str, Any]:
        if not (row is None or hasattr(row, "items")):
            raise TypeError(f"a row must have its cells by name, as a dict does, got {type(row).__name__}")
        id = new_id() if id is None else id
        cells = {} if row is None else {str(name): cell for name, cell in row.items()}
        return {"id": id, **json.loads(self._native.ask(written_id(id), _encode(cells), served))}

    def ask(
        self,
        row: Mapping[Any, Any] | None = None,
        id: Id | None = None,
        *,
        served: float | None = None,
        actions: Iterable[Any] | Mapping[Any, Any] | None = None,
    ) -> Record:
        """Decides on a row, whose cells are read as those of a file are. None, NaN and `pd.NA` are missing.

        The answer has the `id`, which is random unless you bring one, and the decision: a `prediction`, an
        `action` with its `probability`, a `capacity` or `weights`. For `learn`, a prediction that another
        model has `served` is scored in place of its own. For `allocate`, `actions` are those that are
        available, or a dict of each one's features.
        """
        if actions is not None:
            offered = actions if hasattr(actions, "items") else [str(action) for action in actions]
            row = {**({} if row is None else row), "actions": offered}
        return Record(self._ask(row, id, served))

    def tell(self, id: Id, outcome: Any) -> None:
        """Scores a decision as it was made, and learns from its outcome: a value, or several by name."""
        self._native.tell(written_id(id), _encode(outcome))

    def forget(self, id: Id) -> None:
        """Ends a decision whose outcome will not come."""
        self._native.forget(written_id(id))

    @property
    def pending(self) -> list[Id]:
        """The ids that await an outcome, oldest first."""
        return [json.loads(id) for id in self._native.pending()]

    def result(self) -> results.TaskResult:
        """What the task's function would return by now, without the arrays over the rounds."""
        kind: type[results.TaskResult] = getattr(results, f"{self._task.title()}Result")
        return kind(self._native.result())

    def save(self, path: Path | None = None) -> None:
        """Writes the state, by default to its own file. That is refused if another has written it since."""
        target = self._path if path is None else pathlib.Path(path).absolute()
        if target is None:
            raise ValueError("this session has no state file, so pass a path")
        if target == self._path and _version(target) not in (None, self._version):
            raise LockedError(f"{target} has changed since this session read it; save to another path")
        self._native.save(target)
        if target == self._path:
            self._version = _version(target)

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_native": self._native.to_bytes()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        self._open(None if state["_native"] is None else ("the pickle", state["_native"]))

    def __repr__(self) -> str:
        return f"<Session of {self._task} with {len(self._native.pending())} decisions waiting>"
