"""What the scikit-learn and the River estimators share: the state of `regretta learn`."""

import json
from typing import Any, Literal, TypeAlias

from . import _native
from ._convert import Path, settings

Method: TypeAlias = Literal["auto", "newton", "ogd"]


class Stream:
    """A native stream that pickles."""

    def __init__(self, native: _native.Stream) -> None:
        self.native = native

    def __getstate__(self) -> bytes:
        return self.native.to_bytes()

    def __setstate__(self, state: bytes) -> None:
        self.native = _native.Stream.from_bytes(state)


def start(loss: str, learner: Method, ridge: float, radius: float | None, columns: list[str]) -> Stream:
    return Stream(_native.Stream(settings(loss=loss, learner=learner, ridge=ridge, radius=radius), columns))


def load(path: Path, loss: str) -> tuple[Stream, dict[str, Any]]:
    """A state file's stream, and the estimator's arguments."""
    native = _native.Stream.load(path)
    stored = json.loads(native.settings())
    if stored["loss"] != loss:
        raise ValueError(f"{path}: the state has {stored['loss']} loss, and this estimator {loss}")
    return Stream(native), {name: stored[name] for name in ("learner", "ridge", "radius")}
