"""Runs a task as the command line does: the same reader, flags, driver and state files."""

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, TypeAlias, TypedDict

from . import _frames, _native

Data: TypeAlias = Any
"""A pandas or polars frame or series, an array, a dict of columns, or the path of a file."""


class Options(TypedDict, total=False):
    """The arguments that every task takes. Each means what its flag does."""

    window: int
    resume: bool
    append: bool
    checkpoint_every: float
    on_bad_row: Literal["error", "skip"]
    skip_rows: int
    missing: Sequence[str | float]
    not_missing: Sequence[str]
    decimal: Literal["point", "comma"]
    date_order: Literal["dmy", "mdy", "ymd"]
    no_header: bool
    format: str
    encoding: str
    sheet: str


def _word(value: Any) -> str:
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    if isinstance(value, Mapping):
        return ",".join(f"{key}={_word(entry)}" for key, entry in value.items())
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        return str(int(value))  # So that 1e6 serves as a count.
    if isinstance(value, Iterable) and not isinstance(value, str):
        return ",".join(map(_word, value))
    return str(value)


def flags(values: Mapping[str, Any]) -> list[str]:
    """Keyword arguments as flags. None, False and an empty list leave a flag out."""
    words = []
    for name, value in values.items():
        flag = "--" + name.replace("_", "-")
        if value is True:
            words.append(flag)
        elif value is not None and value is not False and (word := _word(value)):
            words.append(f"{flag}={word}")
    return words


def run(
    task: str, data: Data, arguments: Mapping[str, Any], set: _native.Set | None = None
) -> _native.Report:
    """`arguments` are a function's own, with its `Options` under the key "options"."""
    own = {name: value for name, value in arguments.items() if name not in ("data", "options", "delta")}
    for name in arguments["options"].keys() - Options.__optional_keys__:
        raise TypeError(f"{task}() got an unexpected keyword argument {name!r}")
    is_file = isinstance(data, str | os.PathLike)
    words = [task, *flags({**own, **arguments["options"]}), "--", _word(data) if is_file else "-"]
    frame = None if is_file else data if isinstance(data, _frames.Frame) else _frames.frame(data)
    return _native.run(words, frame, arguments.get("delta"), set)
