"""The command `simulate`, on this machine's cores or on a Dask cluster."""

import json
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from . import _native
from ._convert import Array, Path, settings, vector
from ._results import Record, Result

# The most trials in one range, which bounds the memory of a step.
_BATCH = 1 << 18
# The ranges for each thread of a cluster: enough to even out the load, and to make a lost one cheap.
_RANGES_PER_THREAD = 8
_NOT_FLAGS = ("scenario", "certificates", "samples", "client")


def _ranges(trials: int, size: int) -> Iterator[tuple[int, int]]:
    return ((start, min(start + size, trials)) for start in range(0, trials, size))


def _play(release: str, scenario: str, start: int, stop: int) -> Array:
    """One task. The cluster owns the cores, so it takes one thread."""
    if release != _native.VERSION:
        raise RuntimeError(
            f"a Dask worker has regretta {_native.VERSION} and the client has {release}; "
            "install the same release on every worker"
        )
    return _native.Simulation(settings(threads=1), scenario).play(start, stop)


def _on_cluster(client: Any, scenario: str, trials: int) -> Iterator[Array]:
    in_flight = _RANGES_PER_THREAD * max(1, sum(client.nthreads().values()))
    futures: deque[Any] = deque()
    try:
        for start, stop in _ranges(trials, min(_BATCH, 64 * -(-trials // (64 * in_flight)))):
            futures.append(client.submit(_play, _native.VERSION, scenario, start, stop, pure=False))
            if len(futures) > in_flight:
                yield futures.popleft().result()
        while futures:
            yield futures.popleft().result()
    finally:
        # An interrupt's traceback would keep the futures, and so their tasks, alive.
        futures.clear()


def simulate(
    scenario: Path | Mapping[str, Any] = "noise-adaptive",
    *,
    horizon: int | None = None,
    trials: int | None = None,
    seed: int | None = None,
    dimension: int | None = None,
    noise: float | None = None,
    noise_law: str | None = None,
    learner: str | None = None,
    costs: str | None = None,
    set: str | None = None,
    stop_at: float | None = None,
    delta: float | None = None,
    threads: int | None = None,
    certificates: bool = True,
    samples: bool = True,
    client: Any = None,
) -> Result:
    """Measures the regret's distribution beside every guarantee. An argument means what its flag does.

    `scenario` is a built-in name, a TOML file, or a dict with that file's keys. `result.samples` has an array
    over the trials for each metric, unless `samples` is false. With a `dask.distributed` client, ranges of
    trials run on its cluster and give the same bits.
    """
    changes = {name: value for name, value in locals().items() if name not in _NOT_FLAGS}
    given = None
    if isinstance(scenario, Mapping):
        given = settings(**(scenario.to_dict() if isinstance(scenario, Record) else scenario))
    else:
        changes["scenario"] = scenario
    simulation = _native.Simulation(settings(no_certificates=not certificates, **changes), given)
    count, metrics = json.loads(simulation.scenario())["trials"], simulation.metrics()
    batches: Iterable[Array]
    if client is None:
        batches = (simulation.play(start, stop) for start, stop in _ranges(count, _BATCH))
    else:
        # An array off the wire may start at any byte.
        batches = (vector("a batch", batch) for batch in _on_cluster(client, simulation.scenario(), count))
    if not samples:
        return Result(simulation.merge(batches), samples=None)
    batches = list(batches)
    columns = {
        name: np.concatenate([batch[at :: len(metrics)] for batch in batches])
        for at, name in enumerate(metrics)
    }
    return Result(simulation.merge(batches), samples=columns)
