"""A task on a Dask cluster. The client sees the names of the keys and the results, and never a row.

Every step is a pure function of the partitions, so Dask can repeat it when a worker dies.
"""

import os
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
from dask.delayed import delayed

from . import _frames, _native
from ._runner import check_release
from ._tasks import task_settings

# Every key's result comes to the client.
_MAX_KEYS = 1_000_000
# How many partitions' keys one step joins.
_FAN_IN = 8
# The columns that a row travels with.
_PLACE, _HASH = "regretta place", "regretta hash"
# A part that has come before is refused, unless it is so short that it gets a name of its own.
_ALIKE_BY_CHANCE = 150
_OUTPUTS = ("predictions", "decisions")
# These need all the rows in one process.
_LOCAL = ("state", "resume", "input_id", "again", "append", "skip_rows")


@dataclass(frozen=True)
class _Work:
    """What each worker runs."""

    release: str
    task: str
    settings: Mapping[str, Any]
    delta: float | None

    def share(self, number: int, rows: pd.DataFrame, keys: pd.DataFrame) -> str | None:
        """The result of the keys whose rows these are."""
        check_release(self.release)
        if rows.empty:
            return None
        rows = rows.sort_values(_PLACE)
        given = {
            name: os.fsdecode(value).replace("*", str(number)) if name in _OUTPUTS else value
            for name, value in self.settings.items()
        }
        own, places = _frames.frame(_unindexed(rows.drop(columns=[_PLACE, _HASH]))), rows[_PLACE].to_numpy()
        return _native.run_share(
            self.task, task_settings(given), own, places, _frames.frame(keys), self.delta
        )

    def part(self, rows: pd.DataFrame, first: int) -> bytes | None:
        """The state of an audit of these rows of a log, of which `first` come before."""
        check_release(self.release)
        if rows.empty:
            return None
        own, places = _frames.frame(_unindexed(rows)), np.arange(first, first + len(rows), dtype=np.uint64)
        with tempfile.TemporaryDirectory() as folder:
            state, name = Path(folder, "state"), str(first) if len(rows) < _ALIKE_BY_CHANCE else None
            given = task_settings({**self.settings, "state": state, "input_id": name})
            _native.run_share(self.task, given, own, places, None, self.delta)
            return state.read_bytes()


def _unindexed(rows: pd.DataFrame) -> pd.DataFrame:
    """Without an index that only counted the rows."""
    is_count = rows.index.name is None and rows.index.dtype.kind in "iu"
    return rows.reset_index(drop=True) if is_count else rows


def _keys(rows: pd.DataFrame, by: Sequence[str]) -> pd.DataFrame:
    """The cells that name each row's key. They may be in the index."""
    labels = [*rows.columns, *(name for name in rows.index.names if name is not None)]
    position = _native.find_names([str(label) for label in labels], by)
    cells = (
        rows[labels[at]] if at < rows.shape[1] else rows.index.get_level_values(labels[at]) for at in position
    )
    return pd.DataFrame({name: each.array for name, each in zip(by, cells, strict=True)})


def _distinct(*tables: pd.DataFrame) -> pd.DataFrame:
    keys = pd.concat([table for table in tables if len(table)] or tables).drop_duplicates(ignore_index=True)
    if len(keys) > _MAX_KEYS:
        raise ValueError(
            f"there are more keys than the limit of {_MAX_KEYS}; does by name the right columns?"
        )
    return keys


def _marked(rows: pd.DataFrame, by: Sequence[str], first: int) -> pd.DataFrame:
    hashes = pd.util.hash_pandas_object(_keys(rows, by), index=False).to_numpy()
    return rows.assign(**{_PLACE: np.arange(first, first + len(rows), dtype=np.uint64), _HASH: hashes})


@contextmanager
def _computing(client: Any, steps: list[Any]) -> Iterator[list[Any]]:
    """Their futures, which are cancelled if the caller fails or is interrupted."""
    futures = client.compute(steps)
    try:
        yield futures
    except BaseException:
        client.cancel(futures)
        raise


def _shares(client: Any, work: _Work, data: Any, by: Sequence[str]) -> list[str]:
    """One pass numbers the rows and the keys as one machine would, and a second takes rows to their keys."""
    meta, parts = _marked(data._meta, by, 0), data.to_delayed()
    found = [delayed(_distinct)(delayed(_keys)(part, by)) for part in parts]
    while len(found) > 1:
        found = [delayed(_distinct)(*found[at : at + _FAN_IN]) for at in range(0, len(found), _FAN_IN)]
    with _computing(client, [*found, *map(delayed(len), parts)]) as (keys, *lengths):
        firsts = np.cumsum([0, *client.gather(lengths)]).tolist()
        count = min(len(keys.result()), max(len(parts), 2 * sum(client.nthreads().values())))
        marked = [delayed(_marked)(part, by, first) for part, first in zip(parts, firsts, strict=False)]
        dealt = dd.from_delayed(marked, meta, verify_meta=False).shuffle(_HASH, npartitions=max(count, 1))
        steps = [delayed(work.share)(number, rows, keys) for number, rows in enumerate(dealt.to_delayed())]
        with _computing(client, steps) as shares:
            return [share for share in client.gather(shares) if share is not None]


def _audited(client: Any, work: _Work, data: Any) -> _native.Report:
    """Each partition is audited apart. Its state comes to the client, which merges them in order."""
    parts = data.to_delayed()
    with _computing(client, [*map(delayed(len), parts)]) as lengths:
        firsts = np.cumsum([0, *client.gather(lengths)]).tolist()
    with _computing(client, [*map(delayed(work.part), parts, firsts)]) as states:
        # A future that is let go frees its worker's memory.
        arriving = (states.pop(0).result() for _ in parts)
        return _native.merge_audits(filter(None, arriving), work.delta)


def _partitioned(data: Any, client: Any) -> Any:
    if isinstance(data, dd.DataFrame):
        return data
    if isinstance(data, str | os.PathLike):
        raise ValueError("a cluster takes no path; pass what dask.dataframe.read_parquet or read_csv returns")
    rows = pd.DataFrame(data.to_pandas() if hasattr(data, "to_pandas") else data)
    return dd.from_pandas(rows, npartitions=max(1, sum(client.nthreads().values())), sort=False)


def run(
    client: Any, task: str, data: Any, settings: Mapping[str, Any], delta: float | None
) -> _native.Report:
    given = {name: value for name, value in settings.items() if value is not None and value is not False}
    by = given.get("by", [])
    by = by.split(",") if isinstance(by, str) else [str(name) for name in by]
    if task in ("portfolio", "provision"):
        raise ValueError(f"{task} runs on one machine; leave out client")
    if not by and not (task == "audit" and "probability" in given):
        raise ValueError("these rows must be taken in order, so a cluster needs keys to share; pass by")
    for name in given.keys() & (_LOCAL if by else (*_LOCAL, "id", "window", "count")):
        raise ValueError(f"{name} needs all the rows on one machine; leave out either it or client")
    for name in given.keys() & _OUTPUTS:
        if "*" not in os.fsdecode(given[name]):
            raise ValueError(
                f"each share of the keys writes its own {name}; put a * in the path for its number"
            )
    work = _Work(_native.VERSION, task, given, delta)
    # Dask would turn a column of any objects into texts.
    with dask.config.set({"dataframe.convert-string": False}), client.as_current():
        data = _partitioned(data, client)
        return (
            _native.merge_keys(_shares(client, work, data, by), delta) if by else _audited(client, work, data)
        )
