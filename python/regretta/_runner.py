"""Where the trials of `simulate` run: on this machine or on a Dask cluster, in Rust or in a user's class."""

import json
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Protocol

from numpy.typing import ArrayLike

from . import _native
from ._convert import Array, floats, settings, vector
from ._sets import Set

# The ranges for each thread of a cluster: enough to even out the load, and to make a lost one cheap.
_RANGES_PER_THREAD = 8
# The trials that a learner in NumPy steps at once: enough to hide the cost of a call, and few enough that
# they stay in the cache.
_OWN_TRIALS = 1024
# The most entries in one round's feedback to such a learner.
_OWN_ENTRIES = 1 << 22


class BatchLearner(Protocol):
    """A learner of your own for `simulate`. Every array has a row for each trial."""

    def ask(self) -> ArrayLike:
        """The coming decisions."""

    # Takes the gradients; under constraints also their values and their gradients.
    tell: Callable[..., object]


MakeLearner = Callable[[Set, int], BatchLearner]


class _Shaped:
    """Stands between a `BatchLearner` and the engine, whose arrays are flat."""

    def __init__(self, make: MakeLearner, scenario: Mapping[str, Any], trials: int) -> None:
        self._shape = (trials, scenario["dimension"])
        self._learner = make(Set(scenario["set"], scenario["dimension"]), trials)

    def ask(self) -> Array:
        decisions = floats("what ask() returns", self._learner.ask(), 2)
        if decisions.shape != self._shape:
            raise ValueError(f"ask() must return shape {self._shape}, got {decisions.shape}")
        return decisions.reshape(-1)

    def tell(self, gradients: Array, values: Array, slopes: Array) -> None:
        trials, dimension = self._shape
        limits = (values.reshape(trials, -1), slopes.reshape(trials, -1, dimension)) if values.size else ()
        self._learner.tell(gradients.reshape(self._shape), *limits)


def check_release(of_client: str) -> None:
    if of_client != _native.VERSION:
        raise RuntimeError(
            f"a Dask worker has regretta {_native.VERSION} and the client has {of_client}; "
            "install the same release on every worker"
        )


@dataclass(frozen=True)
class _Task:
    """Plays ranges of one run's trials or, given a metric, of the populations of its deep tail."""

    release: str
    scenario: str
    metric: str | None
    threads: int | None
    own: MakeLearner | None

    def __call__(self, start: int, stop: int) -> list[Array]:
        check_release(self.release)
        simulation = _native.Simulation(settings(threads=self.threads), self.scenario)
        if self.metric is not None:
            return simulation.populations(self.metric, start, stop)
        own = None if self.own is None else _Shaped(self.own, json.loads(self.scenario), stop - start)
        return [simulation.play(start, stop, own)]


def _ranges(count: int, size: int) -> Iterator[tuple[int, int]]:
    return ((start, min(start + size, count)) for start in range(0, count, size))


def _on_cluster(client: Any, task: _Task, count: int, most: int) -> Iterator[list[Array]]:
    in_flight = _RANGES_PER_THREAD * max(1, sum(client.nthreads().values()))
    # Trials go in whole SIMD blocks. A user's learner gets the batches that it would on one machine.
    size = 1 if task.metric else most if task.own else min(most, 64 * -(-count // (64 * in_flight)))
    futures: deque[Any] = deque()
    try:
        for start, stop in _ranges(count, size):
            futures.append(client.submit(task, start, stop, pure=False))
            if len(futures) > in_flight:
                yield futures.popleft().result()
        while futures:
            yield futures.popleft().result()
    finally:
        # An interrupt's traceback would keep the futures, and so their tasks, alive.
        futures.clear()


@dataclass
class Runner:
    """Plays what the engine asks for, and copies the trials into `samples` if that is given."""

    client: Any
    threads: int | None
    own: MakeLearner | None
    # A row for each metric.
    samples: Array | None

    def __call__(self, scenario: str, metric: str | None, count: int, most: int) -> Iterator[Array]:
        fields = json.loads(scenario)
        own = self.own if fields["learner"]["name"] == "own" else None
        if own is not None:
            limits = fields["constraints"]
            rows = 1 + (len(limits["given"]) or limits["count"]) if limits else 1
            most = min(most, _OWN_TRIALS, _OWN_ENTRIES // (rows * fields["dimension"]))
        # A cluster owns the cores, so each of its tasks takes one thread.
        task = _Task(_native.VERSION, scenario, metric, self.threads if self.client is None else 1, own)
        results: Iterable[list[Array]]
        if self.client is None:
            results = (task(start, stop) for start, stop in _ranges(count, most))
        else:
            results = _on_cluster(self.client, task, count, most)
        filled = 0
        # An array off the wire may start at any byte.
        for batch in (vector("a batch", batch) for result in results for batch in result):
            if self.samples is not None and metric is None:
                columns = batch.reshape(-1, len(self.samples)).T
                self.samples[:, filled : filled + columns.shape[1]] = columns
                filled += columns.shape[1]
            yield batch
