"""What the scikit-learn and the River estimators share: the state of `regretta learn`."""

import json
import threading
from collections.abc import Sequence
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from . import _frames, _native
from ._convert import Path, floats, settings
from ._results import Record

Rows: TypeAlias = tuple[Sequence[str], tuple[str, Any], bool]
"""The columns' names, the kind and the cells, and whether columns come and go."""
Method: TypeAlias = Literal["auto", "newton", "ogd", "trees"]
# What an estimator's arguments mean, where it is not quite what their flags do.
HELP = {"cross": 'Pairs of columns whose features are multiplied, such as ["a:b"], or ["all"] for every pair'}
LABEL_LOSSES = ("logistic", "multiclass")
# Native calls take turns by themselves. This is for the rare steps that also change Python's side.
TURN = threading.RLock()


class Stream:
    """A native estimator that pickles."""

    def __init__(self, native: _native.Estimator) -> None:
        self.native = native

    def __getstate__(self) -> bytes:
        return self.native.to_bytes()

    def __setstate__(self, state: bytes) -> None:
        self.native = _native.Estimator.from_bytes(state)

    def intervals_around(self, predictions: Sequence[float]) -> list[list[float]]:
        ends = self.native.intervals_around(predictions)
        if len(ends) < len(predictions):
            raise ValueError("this model gives no intervals; make it with a level, such as interval=0.9")
        return ends

    def interval_report(self) -> Record | None:
        report = json.loads(self.native.interval_report())
        return None if report is None else Record(report)


def start(**arguments: Any) -> Stream:
    """`arguments` are an estimator's, named as the flags of `regretta learn` are."""
    for name in arguments.keys() & {"categorical", "cross", "text"}:
        if isinstance(arguments[name], str):
            arguments[name] = arguments[name].split(",")
    if arguments.get("quantile") is not None and arguments["loss"] == "squared":
        del arguments["loss"]  # A level implies its loss.
    return Stream(_native.Estimator(settings(**arguments)))


def load(path: Path, has_labels: bool) -> tuple[Stream, dict[str, Any]]:
    """A state file's stream, and its settings."""
    native = _native.Estimator.load(path)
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


def is_numeric(frame: Any) -> bool:
    """Whether a frame has numbers alone."""
    if hasattr(frame, "to_dicts"):
        return all(dtype.is_numeric() for dtype in frame.dtypes)
    return all(getattr(dtype, "kind", "f") in "biuf" for dtype in set(frame.dtypes))


def dense(matrix: Any) -> tuple[str, Any]:
    array = floats("X", matrix, 2)
    return "dense", array if array.flags.forc else np.ascontiguousarray(array)


def table(frame: Any) -> tuple[str, Any]:
    """A frame that is read as a file is."""
    return "frame", (_frames.frame(frame, "X"), len(frame))
