"""From what users pass to what the native module takes."""

import json
import os
import secrets
from collections.abc import Iterable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array: TypeAlias = NDArray[np.float64]
Id: TypeAlias = int | str
Path: TypeAlias = str | os.PathLike[str]


def floats(name: str, values: ArrayLike, *dimensions: int) -> Array:
    """An aligned float64 array with one of these numbers of axes."""
    if (
        type(values) is np.ndarray
        and values.dtype == np.float64
        and values.ndim in dimensions
        and values.flags.aligned
    ):
        return values
    try:
        if np.iscomplexobj(values) or np.ma.is_masked(values):
            raise TypeError("some are complex or masked")
        array = np.require(np.asarray(values), np.float64, "A")
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must hold real numbers: {error}") from None
    if array.ndim not in dimensions:
        raise ValueError(
            f"{name} must have {' or '.join(map(str, dimensions))} axes, got shape {array.shape}"
        )
    return array


def vector(name: str, values: ArrayLike) -> Array:
    """A number stands for a vector of one entry."""
    return floats(name, values, 0, 1).reshape(-1)


def new_id() -> int:
    """Ids are random, so that two copies of one model never issue the same. Any JSON reader keeps 53 bits."""
    return secrets.randbits(53)


def written_id(id: Any) -> str:
    """A caller's id as JSON."""
    id = id.item() if isinstance(id, np.generic) else id
    if isinstance(id, bool) or not isinstance(id, int | str):
        raise TypeError(f"an id must be a whole number or a text, got {id!r}")
    return json.dumps(id)


def _plain(value: Any) -> Any:
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, Iterable):
        return list(value)
    raise TypeError(f"a setting cannot be {value!r}")


def settings(**values: Any) -> str:
    """The settings that are not None, as JSON."""
    fields = []
    for name, value in values.items():
        if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
            value = int(value)  # So that 1e6 serves as a count.
        if value is not None:
            try:
                fields.append(f'"{name}":{json.dumps(value, allow_nan=False, default=_plain)}')
            except ValueError:
                raise ValueError(f"{name} must be finite, got {value!r}") from None
    return "{" + ",".join(fields) + "}"


def recipe(kind: str, **values: Any) -> str:
    """One of several kinds of thing, with its settings."""
    return f'{{"{kind}":{settings(**values)}}}'
