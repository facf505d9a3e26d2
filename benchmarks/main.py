"""Times regretta beside its peers on the same work, as Markdown tables. Start it with `benchmarks/run`.

A ratio is our CPU time over the peer's on one core, so lower is better. Ours is that of the whole command,
with its start-up, its parsing and its statistics. A peer's leaves out imports and compilation.
"""

import argparse
import os
import sys
import tempfile
from fnmatch import fnmatch
from pathlib import Path

from harness import Case, Options, header, line, race, scaled, use_cores


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="benchmarks/run", description=__doc__)
    groups = "targets (the default), others, cores, growth, memory, lift, keys, serve, simulate or all"
    parser.add_argument("names", nargs="*", help=f"rows, patterns such as 'state-*', or the groups {groups}")
    parser.add_argument("--list", action="store_true", help="list the rows")
    parser.add_argument("--command", type=Path, default="target/release/regretta", help="the program to time")
    parser.add_argument("--seed", type=int, default=0, help="the seed of the inputs")
    parser.add_argument("--scale", type=float, default=1.0, help="a factor on every input's rows")
    parser.add_argument("--size", choices=["small", "large"], help="time only this one of the two inputs")
    parser.add_argument("--repeats", type=int, default=3, help="each time is the best of this many")
    return parser.parse_args()


def matrix(cases: list[Case], size: str | None) -> None:
    """Prints a row for each case, the furthest from its target first."""
    rows = []
    for case in cases:
        cells: list[object] = []
        ratios = []
        for label, count in zip(("small", "large"), map(scaled, case.sizes), strict=True):
            if size not in (None, label):
                cells += [None] * 3
                continue
            (ours, _), (peer, _) = race(*case.prepare(count))
            ratios.append(ours / peer)
            print(f"{case.name}, {count:,}: {ours:.3g} s over {peer:.3g} s", file=sys.stderr)
            cells += [f"{count:,}", 1000 * ours if ours < 1 else round(1000 * ours), f"**{ours / peer:.3g}**"]
        met = None if case.must_reach is None else "yes" if max(ratios) <= case.must_reach else "**no**"
        order = (case.must_reach is not None, max(ratios) / (case.must_reach or 1))
        rows.append((order, [f"`{case.name}`", case.work, case.peer, *cells, case.must_reach, met]))
    sized = ["rows", "ms", "ratio"]
    names = [f"{label}: {name}" if name == "rows" else name for label in ("Small", "Large") for name in sized]
    header("CPU time over the peer's", ["Name", "Work", "Peer", *names, "Must reach", "Met"])
    for _, cells in sorted(rows, key=lambda row: row[0], reverse=True):
        line(*cells)


def main() -> None:
    arguments = parse()
    Options.command, Options.seed = arguments.command.resolve(), arguments.seed
    Options.scale, Options.repeats = arguments.scale, arguments.repeats
    # Before the libraries start their threads.
    use_cores(1)
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", POLARS_MAX_THREADS="1")
    import calls
    import commands
    import fleet
    import lifting
    import scaling
    import serving
    import simulating

    targets, others = [*commands.targets(), *calls.targets()], [*commands.others(), *calls.others()]
    groups = {
        "targets": [case.name for case in targets],
        "others": [case.name for case in others],
        "cores": ["cores"],
        "growth": [f"growth-{name}" for name in scaling.GROWTH],
        "memory": ["memory"],
        "lift": ["lift"],
        "keys": ["keys"],
        "serve": ["serve-http"],
        "simulate": [row.__name__ for row in simulating.ROWS],
    }
    if arguments.list:
        print("\n".join(f"{group}: {' '.join(names)}" for group, names in groups.items()))
        return
    everything = [name for names in groups.values() for name in names]
    chosen = set()
    for pattern in arguments.names or ["targets"]:
        found = {**groups, "all": everything}.get(pattern) or [n for n in everything if fnmatch(n, pattern)]
        chosen |= set(found or sys.exit(f"no row is named {pattern}; see --list"))
    with tempfile.TemporaryDirectory() as folder:
        Options.folder = Path(folder)
        if cases := [case for case in targets + others if case.name in chosen]:
            matrix(cases, arguments.size)
        if "cores" in chosen:
            scaling.cores()
        if names := [name for name in scaling.GROWTH if f"growth-{name}" in chosen]:
            scaling.growth(names)
        if "memory" in chosen:
            scaling.memory()
        if "lift" in chosen:
            lifting.table()
        if "keys" in chosen:
            fleet.table()
        if "serve-http" in chosen:
            serving.table()
        if rows := [row for row in simulating.ROWS if row.__name__ in chosen]:
            simulating.table(rows)


if __name__ == "__main__":
    main()
