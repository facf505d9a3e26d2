"""Runs a task as the command line does: the same reader, settings, session and state files."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Literal, TypeAlias, TypedDict

from . import _frames, _native
from ._convert import settings
from ._help import Documented, explained

Data: TypeAlias = Any
"""A pandas or polars frame or series, an array, a dict of columns, or the path of a file."""


class Options(TypedDict, total=False):
    """The arguments that every task takes. Each but `client` means what its flag does."""

    window: int
    resume: bool
    id: str | Sequence[str]
    time: str
    input_id: str
    again: bool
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
    client: Any


def task(name: str, /, **own: str) -> Callable[[Documented], Documented]:
    """Explains the arguments of a task's function."""
    data = "The rows, oldest first: a frame, an Arrow table, an array, a dict of columns or a path"
    client = (
        "A Dask client, whose workers share the keys or the parts of a log. The rows may then be a Dask frame"
    )
    return explained(name, Options.__annotations__, **{"data": data, "client": client, **own})


def task_settings(values: Mapping[str, Any]) -> str:
    """Keyword arguments as JSON. None, False and an empty list leave a setting out."""
    given = dict(values)
    for name, value in values.items():
        if hasattr(value, "items"):
            given[name] = [f"{key}={entry}" for key, entry in value.items()]
        elif value is None or isinstance(value, str):
            continue
        elif name == "reward_range":
            given[name] = ":".join(map(str, value))
        elif name in ("actions", "classes", "missing"):
            given[name] = [str(entry) for entry in (value if isinstance(value, Iterable) else [value])]
        elif name in ("positive", "input_id"):
            given[name] = str(value)
    return settings(**given)


def run(
    task: str, data: Data, arguments: Mapping[str, Any], set: _native.Set | None = None
) -> _native.Report:
    """`arguments` are a function's own, with its `Options` under the key "options"."""
    own = {name: value for name, value in arguments.items() if name not in ("data", "options", "delta")}
    for name in arguments["options"].keys() - Options.__optional_keys__:
        raise TypeError(f"{task}() got an unexpected keyword argument {name!r}")
    own.update(arguments["options"])
    if (client := own.pop("client", None)) is not None:
        from . import _dask

        return _dask.run(client, task, data, own, arguments.get("delta"))
    is_file, given = isinstance(data, str | os.PathLike), task_settings(own)
    frame = None if is_file else data if isinstance(data, _frames.Frame) else _frames.frame(data)
    return _native.run(
        task, given, os.fsdecode(data) if is_file else None, frame, arguments.get("delta"), set
    )
