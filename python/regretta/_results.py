"""Results: the command line's JSON objects, with arrays for their lists of numbers."""

import json
import pathlib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from . import _native
from ._convert import Array, Path


@dataclass
class _Unread:
    """A field that is still JSON. Most are never read, and weights or keys can be long."""

    text: str


class Record(Mapping[str, Any]):
    """Fields that are read as `record.name` or as `record["name"]`."""

    def __init__(self, fields: Mapping[str, Any]) -> None:
        self._fields = dict(fields)

    def __getitem__(self, name: str) -> Any:
        value = self._fields[name]
        if isinstance(value, _Unread):
            value = self._fields[name] = json.loads(value.text)
        if not isinstance(value, dict | list):
            return value
        # Most of a result is never read, so its parts become records and arrays only then.
        read = self.__dict__.setdefault("_read", {})
        if name not in read:
            read[name] = _field(value)
        return read[name]

    def __contains__(self, name: object) -> bool:
        return name in self._fields

    def __iter__(self) -> Iterator[str]:
        return iter(self._fields)

    def __len__(self) -> int:
        return len(self._fields)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        if name not in self._fields:
            raise AttributeError(f"there is no field {name!r}; the fields are {', '.join(self._fields)}")
        return self[name]

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self._fields]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Record) and self.to_dict() == other.to_dict()

    def __repr__(self) -> str:
        return f"Record({', '.join(f'{name}={value!r}' for name, value in self.items())})"

    def to_dict(self) -> dict[str, Any]:
        """The fields as plain dicts, lists and numbers, ready for JSON."""
        return {name: _plain(value) for name, value in self._fields.items()}


class Guarantee(Record):
    """A proved statement with its conditions. Where none is valid, `value` is None and `reason` says why."""

    name: str
    value: float | None
    confidence: float
    comparator: str
    assumptions: list[Record]
    reason: str | None
    trivial: float | None
    capped: bool

    def __repr__(self) -> str:
        return _native.describe(json.dumps(self.to_dict()), self.get("median"))


class _LowerBound(Guarantee):
    __repr__ = Record.__repr__


def _field(value: Any) -> Any:
    if isinstance(value, dict):
        if not isinstance(value.get("assumptions"), list):
            return Record(value)
        return _LowerBound(value) if value["name"].startswith("N") else Guarantee(value)
    if isinstance(value, list):
        is_numeric = value and all(isinstance(entry, float) for entry in value)
        return np.array(value) if is_numeric else [_field(entry) for entry in value]
    return value


def _plain(value: Any) -> Any:
    if isinstance(value, _Unread):
        return json.loads(value.text)
    if isinstance(value, Record):
        return value.to_dict()
    if isinstance(value, dict):
        return {name: _plain(entry) for name, entry in value.items()}
    if isinstance(value, list):
        return [_plain(entry) for entry in value]
    return value.tolist() if isinstance(value, np.ndarray) else value


def guarantee(text: str) -> Guarantee:
    return Guarantee(json.loads(text))


@dataclass
class _Drawn:
    """A report that has been drawn, which unlike the native one can be pickled."""

    page: str
    images: list[str]

    def html(self) -> str:
        return self.page

    def figures(self) -> list[str]:
        return self.images


class Result(Record):
    """A finished run. It prints as the command's summary, and shows its report in a notebook."""

    def __init__(self, report: _native.Report, **arrays: Any) -> None:
        fields = {name: _Unread(text) for name, text in report.fields()}
        super().__init__({**fields, **report.arrays, **arrays})
        if "key" in self._fields:
            self._fields["key"] = self._fields["key"].astype(int)
        self._text = report.text
        self._report: _native.Report | _Drawn = report

    def __repr__(self) -> str:
        return self._text.rstrip()

    def _shape(self, name: str, shape: Callable[[Array], Any]) -> None:
        """Gives one of the flat arrays its form. A run that had no rounds of its own may lack it.

        So may one with keys, on a cluster or where their arrays differ in width, and it then has none.
        """
        if name in self._fields or "keys" not in self._fields:
            self._fields[name] = shape(self._fields.get(name, np.empty(0)))

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_report": _Drawn(self._report.html(), self.figures())}

    def figures(self) -> list[str]:
        """Each figure as an SVG document."""
        return self._report.figures()

    def write_report(self, path: Path) -> None:
        """Writes the self-contained HTML page that `--report` does."""
        pathlib.Path(path).write_text(self._report.html(), encoding="utf-8")

    def _repr_html_(self) -> str:
        # The page without its head, whose styles would restyle the notebook.
        return self._report.html().partition("<body>")[2].rpartition("</body>")[0]
