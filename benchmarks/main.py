"""Times regretta beside its peers on the same work, as a Markdown table. Start it with `benchmarks/run`.

The contestants take turns, since a shared machine's speed drifts, and each time is the best of five or more.
Work is on one core unless said. Our time is that of the whole command, with its start-up, its parsing and its
statistics. A peer's leaves out imports and compilation.
"""

import importlib
import sys

from harness import use_cores

AREAS = ["simulating", "learning", "serving", "combining", "allocating", "rebalancing", "provisioning"]

# Before the libraries start their threads.
use_cores(1)
print("| Work | Unit | regretta | Peers | Ratio | Needed | Check |\n|---|---|---|---|---|---|---|")
for area in AREAS:
    for row in importlib.import_module(area).ROWS:
        if len(sys.argv) == 2 or {area, row.__name__} & set(sys.argv[2:]):
            row()
