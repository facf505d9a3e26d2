"""Frames, series, arrays and dicts as typed columns, which the native reader reads as it reads a file."""

import datetime
import decimal
import numbers
import sys
from collections.abc import Iterable, Mapping
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

Cells = tuple[Literal["array", "truths", "objects", "categories", "arrow", "table"], Any]
"""A kind of column, and what the native reader needs for it. A "table" stands for all of its columns."""


class Frame(NamedTuple):
    name: str
    columns: list[tuple[str, Cells]]
    index_columns: list[int]
    """The positions of the columns that were a pandas index."""


def _shared(values: NDArray[Any], kind: str, gaps: NDArray[np.bool_] | None = None) -> Cells:
    """An array whose memory the reader shares. `kind` is Arrow's name for its type."""
    values = np.require(values, values.dtype.newbyteorder("="), ["C", "A"])
    return "array", (values.view(np.uint8), kind, len(values), gaps)


def _numbers(values: NDArray[Any], gaps: NDArray[np.bool_] | None = None) -> Cells:
    values = values.astype(np.float64) if values.itemsize > 8 else values
    kind = {"f": "Float", "i": "Int", "u": "UInt"}[values.dtype.kind]
    return _shared(values, f"{kind}{8 * values.itemsize}", gaps)


def _times(universal: NDArray[Any], zone: str | None = None) -> Cells:
    """Takes `datetime64` in any unit."""
    unit, _ = np.datetime_data(universal.dtype)
    if unit not in ("s", "ms", "us", "ns"):
        unit = "ns" if unit in ("ps", "fs", "as") else "s"
    counts = universal.astype(f"datetime64[{unit}]", copy=False).view(np.int64)
    kind = f'Timestamp({unit}, "{zone}")' if zone else f"Timestamp({unit})"
    return _shared(counts, kind, np.isnat(universal))


def _zone_name(zone: Any) -> str | None:
    """The name of a zone of `zoneinfo` or `pytz`, or a fixed offset."""
    if name := getattr(zone, "key", None) or getattr(zone, "zone", None):
        return str(name)
    offset = zone.utcoffset(None)
    return None if offset is None else str(datetime.timezone(offset)).removeprefix("UTC") or "UTC"


def text(value: Any) -> str | None:
    """One value as a CSV file would have it, or `None` if it is missing."""
    if value is None or isinstance(value, str):
        return value
    if value is np.ma.masked or type(value).__name__ in ("NAType", "NaTType"):
        return None
    if isinstance(value, bool | np.bool_):
        return str(bool(value))
    if isinstance(value, np.datetime64):
        return None if np.isnat(value) else str(value.astype("datetime64[us]"))
    if isinstance(value, datetime.timedelta | np.timedelta64):
        return text(np.timedelta64(value) / np.timedelta64(1, "s"))
    if isinstance(value, numbers.Integral):
        return str(int(value))
    if isinstance(value, numbers.Real | decimal.Decimal):
        return None if value != value else repr(float(value))
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    if isinstance(value, bytes):
        return value.decode()
    if isinstance(value, numbers.Complex):
        raise ValueError("it holds complex numbers")
    return str(value)


def _objects(values: Iterable[Any]) -> Cells:
    """The reader takes texts as they are, and calls `_mixed` if it meets anything else."""
    is_ready = type(values) is np.ndarray and values.dtype == object
    return "objects", (values if is_ready else np.fromiter(values, object), _mixed)


def _mixed(values: NDArray[np.object_]) -> Cells:
    """Numbers stay numbers, so that `decimal="comma"` applies to texts alone."""
    texts = [text(value) for value in values]
    present = (value for value, written in zip(values, texts, strict=True) if written is not None)
    if all(_is_float(value) for value in present):
        return _numbers(np.array([np.nan if written is None else float(written) for written in texts]))
    # Half of a surrogate pair fails here, with its position.
    return _objects(written and written.encode().decode() for written in texts)


def _is_float(value: Any) -> bool:
    """Whether it is a number that loses no digit of an id as a float."""
    if isinstance(value, numbers.Integral):
        return not isinstance(value, bool) and abs(int(value)) <= 2**53
    return isinstance(value, numbers.Real | decimal.Decimal)


def _array(values: Any) -> Cells:
    if np.ma.is_masked(values):
        return _objects(values)
    values = np.asarray(values)
    if values.dtype.kind in "fiu":
        return _numbers(values)
    if values.dtype.kind == "b":
        return "truths", values
    if values.dtype.kind == "M":
        return _times(values)
    if values.dtype.kind == "m":
        return _numbers(values / np.timedelta64(1, "s"))
    return _objects(values.astype(object, copy=False))


def _pandas(values: Any) -> Cells:
    """A series or an index. pandas can give it to Arrow only through pyarrow, which need not be installed."""
    import pandas as pd

    kind = values.dtype
    if isinstance(kind, np.dtype):
        return _array(values.to_numpy())
    if isinstance(kind, pd.CategoricalDtype):
        levels = _pandas(kind.categories)
        levels = _objects(kind.categories.tolist()) if levels[0] == "arrow" else levels
        return "categories", (values.array.codes.astype(np.int64), levels)
    if str(getattr(kind, "storage", "")).startswith("pyarrow"):
        chunks = values.array.__arrow_array__()
        if hasattr(chunks, "__arrow_c_stream__"):
            return "arrow", chunks
    if isinstance(kind, pd.PeriodDtype):
        return _times(pd.PeriodIndex(values).to_timestamp().to_numpy())
    if isinstance(kind, pd.DatetimeTZDtype) and (zone := _zone_name(kind.tz)):
        return _times(pd.DatetimeIndex(values).tz_convert(None).to_numpy(), zone)
    if kind.kind in "fiu":
        stored = getattr(kind, "numpy_dtype", np.float64)
        return _numbers(values.to_numpy(stored, na_value=0), np.asarray(values.isna()))
    return _objects(np.asarray(values, object))


def _polars(series: Any) -> Cells:
    kind = series.dtype.base_type().__name__
    if kind == "Object" or not hasattr(series, "__arrow_c_stream__"):
        return _objects(series.to_list())
    return "arrow", series.cast(str) if kind in ("Int128", "UInt128") else series


def _is_from(library: str, data: Any) -> bool:
    return any(kind.__module__.partition(".")[0] == library for kind in type(data).__mro__)


def _cells(values: Any) -> Cells:
    if _is_from("polars", values):
        return _polars(values)
    if _is_from("pandas", values) and hasattr(values, "dtype"):
        return _pandas(values)
    if hasattr(values, "__arrow_c_stream__"):
        return "arrow", values
    if _is_from("pyarrow", values) and hasattr(values, "__arrow_c_array__"):
        return "arrow", sys.modules["pyarrow"].chunked_array([values])
    if isinstance(values, str | bytes | Mapping) or not isinstance(values, Iterable):
        raise ValueError(f"it must be a sequence of cells, got {type(values).__name__}")
    if not hasattr(values, "__array__"):
        return _objects(values)
    array = np.asanyarray(values)
    if array.ndim != 1:
        raise ValueError(f"it must have one axis, got shape {array.shape}")
    return _array(array)


def _index_columns(index: Any, taken: set[str]) -> list[tuple[str, Any]]:
    """The levels of a pandas index. The default one says nothing, so it is left out."""
    if type(index).__name__ == "RangeIndex" and index.name is None:
        return []
    names = ["" if name is None or str(name) in taken else str(name) for name in index.names]
    return [(name, index.get_level_values(level)) for level, name in enumerate(names)]


def _array_columns(data: Any, name: str) -> list[tuple[Any, Any]]:
    # A list may mix numbers and texts, which NumPy would make all texts.
    array = np.asanyarray(data) if hasattr(data, "__array__") else np.array(data, dtype=object)
    if array.dtype.names:
        return [(field, array[field]) for field in array.dtype.names]
    if array.ndim not in (1, 2):
        raise ValueError(f"{name} must have 1 or 2 axes, got shape {array.shape}")
    if array.ndim == 1 and any(isinstance(cell, list | tuple | np.ndarray | Mapping) for cell in array[:1]):
        raise ValueError(f"the rows of {name} must be sequences of one length")
    array = np.asarray(array) if isinstance(array, np.matrix) else array
    return list(enumerate(array.T if array.ndim == 2 else [array], start=1))


def _data_columns(data: Any, name: str) -> list[tuple[Any, Any]]:
    if isinstance(data, Mapping) or (_is_from("pandas", data) and data.ndim == 2):
        return list(data.items())
    if _is_from("polars", data) and hasattr(data, "collect"):
        data = data.collect()
    if _is_from("polars", data) and hasattr(data, "get_columns"):
        return [(series.name, series) for series in data.get_columns()]
    if any(_is_from(library, data) for library in ("polars", "pandas", "pyarrow")):
        return [(1 if getattr(data, "name", None) in (None, "") else data.name, data)]
    return _array_columns(data, name)


def frame(data: Any, name: str = "the data") -> Frame:
    """The columns of a pandas or polars frame or series, a table of Arrow, an array, or a dict of columns.

    An index comes first. Columns that have no names are named by position from 1, as with `--no-header`.
    """
    if hasattr(data, "__dask_graph__"):
        raise ValueError(f"{name} is on Dask; pass client, or call compute() if it fits on one machine")
    is_other = not (_is_from("pandas", data) or _is_from("polars", data) or hasattr(data, "num_chunks"))
    if is_other and hasattr(data, "__arrow_c_stream__"):
        return Frame(name, [("", ("table", data))], [])
    given = [(str(label), values) for label, values in _data_columns(data, name)]
    indexed = [values for _, values in given if hasattr(values, "iloc")]
    if isinstance(data, Mapping) and any(not series.index.equals(indexed[0].index) for series in indexed):
        raise ValueError(f"the series in {name} have different indexes; align them, or pass their values")
    index = _index_columns(indexed[0].index, {label for label, _ in given}) if indexed else []
    columns = []
    for label, values in index + given:
        try:
            columns.append((label, _cells(values)))
        except (TypeError, ValueError, OverflowError) as error:
            raise ValueError(f"{name}, column {label!r}: {error}") from None
    return Frame(name, columns, list(range(len(index))))
