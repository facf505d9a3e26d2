"""What the scikit-learn and the River estimators share: the state of `regretta learn`."""

import json
import threading
from collections.abc import Sequence
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._convert import Path, settings
from ._results import Record

Method: TypeAlias = Literal["auto", "newton", "ogd"]
LABEL_LOSSES = ("logistic", "multiclass")
# Native calls take turns by themselves. This is for the rare steps that also change Python's side.
TURN = threading.RLock()


class Stream:
    """A native stream that pickles."""

    def __init__(self, native: _native.Stream) -> None:
        self.native = native

    def __getstate__(self) -> bytes:
        return self.native.to_bytes()

    def __setstate__(self, state: bytes) -> None:
        self.native = _native.Stream.from_bytes(state)

    def intervals_around(self, predictions: Sequence[float]) -> list[list[float]]:
        ends = self.native.intervals_around(predictions)
        if len(ends) < len(predictions):
            raise ValueError("this model gives no intervals; make it with a level, such as interval=0.9")
        return ends

    def interval_report(self) -> Record | None:
        report = json.loads(self.native.interval_report())
        return None if report is None else Record(report)


def start(columns: Sequence[str], **arguments: Any) -> Stream:
    """`arguments` are an estimator's, named as the flags of `regretta learn` are."""
    for name in arguments.keys() & {"categorical", "cross", "text"}:
        if isinstance(arguments[name], str):
            arguments[name] = arguments[name].split(",")
    return Stream(_native.Stream(settings(**arguments), columns))


def load(path: Path, has_labels: bool) -> tuple[Stream, dict[str, Any]]:
    """A state file's stream, and its settings."""
    native = _native.Stream.load(path)
    stored = json.loads(native.settings())
    if (stored["loss"] in LABEL_LOSSES) != has_labels:
        other = "Regressor" if has_labels else "Classifier"
        raise ValueError(f"{path}: the state has {stored['loss']} loss, so load it with {other}")
    return Stream(native), {
        name: tuple(value) if isinstance(value, list) else value for name, value in stored.items()
    }


def check_loss(loss: str, has_labels: bool) -> None:
    if (str(loss).lower() in LABEL_LOSSES) != has_labels:
        raise ValueError(f"loss={loss!r} is not for a {'Classifier' if has_labels else 'Regressor'}")


def typed(labels: Sequence[str]) -> NDArray[Any]:
    """The labels of a state file, as booleans or numbers if all are written as such."""
    if {label.lower() for label in labels} <= {"false", "true"}:
        return np.array([label.lower() == "true" for label in labels])
    try:
        numbers = np.array([float(label) for label in labels])
    except ValueError:
        return np.array(labels)
    return numbers.astype(int) if (numbers % 1 == 0).all() else numbers


def records(frame: Any) -> list[dict[Any, Any]]:
    """The rows of a pandas or polars frame, with None for a missing cell."""
    if hasattr(frame, "to_dicts"):
        return list(frame.to_dicts())
    names = list(frame.columns)
    if len(set(names)) < len(names):
        raise ValueError("two columns have the same name")
    cells = frame.astype(object).to_numpy(copy=True)
    cells[frame.isna().to_numpy(bool)] = None
    return [dict(zip(names, row, strict=True)) for row in cells.tolist()]
