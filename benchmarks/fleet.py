"""`learn --by` on 10,000 keys, beside as many rows with no key, and as a service that writes checkpoints."""

import json
import time

import polars as pl
import serving
import streams
from harness import Options, footprint, header, line, run, scaled, two_cores

KEYS = 10_000


def panel(rounds: int, loss: str) -> pl.DataFrame:
    """The keys take turns, as in a table that is sorted by time."""
    key = pl.format("k{}", pl.int_range(pl.len()) % KEYS)
    return streams.dense(KEYS * rounds, 10, loss).with_columns(key=key)


def row(work: str, rounds: int, loss: str, *flags: object) -> None:
    learn = ["learn", streams.file("csv", panel, rounds, loss), "--target", "y", "--loss", loss, *flags]
    times = []
    for split in ("--drop", "--by"):
        (Options.folder / "fleet").unlink(missing_ok=True)
        start = time.perf_counter()
        times.append((*footprint(*learn, split, "key"), time.perf_counter() - start))
    (alone, _, _), (keyed, memory, wall) = times
    (Options.folder / "fleet").unlink(missing_ok=True)
    with two_cores():
        start = time.perf_counter()
        run(*learn, "--by", "key")
    line(work, alone, keyed, f"**{keyed / alone:.3g}**", round(memory), wall / (time.perf_counter() - start))


def requests(count: int, rounds: int) -> list[bytes]:
    rows = pl.read_csv(streams.file("csv", panel, rounds, "squared"), n_rows=count).iter_rows(named=True)
    pairs = (({"id": id, "tell": row.pop("y")}, {"id": id, "ask": row}) for id, row in enumerate(rows))
    return [json.dumps(request).encode() for pair in pairs for request in reversed(pair)]


def table() -> None:
    rounds, state = scaled(1000), Options.folder / "fleet"
    names = ["Work", "No key, CPU s", "With keys", "Ratio", "Peak MB", "Speed-up on two cores"]
    header(f"{KEYS:,} keys of {rounds:,} rows and ten columns", names)
    row("squared loss", rounds, "squared")
    row("logistic loss", rounds, "logistic")
    row("squared loss, with a state", rounds, "squared", "--state", state)
    header(f"That state, of {state.stat().st_size / 1e6:.0f} MB, in a service", serving.COLUMNS)
    with two_cores():
        flags = ["--state", state, "--checkpoint-every", 1]
        serving.row("single, with checkpoints", requests(scaled(200_000), rounds), 1, None, *flags)
