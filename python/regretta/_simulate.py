"""The command `simulate`, on this machine's cores or on a Dask cluster."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from . import _native
from ._convert import Path, floats, settings
from ._help import explained
from ._results import Record, Result
from ._runner import MakeLearner, Runner

_NOT_FLAGS = ("scenario", "certificates", "samples", "client", "learner", "costs", "sweep")


def _sweep(sweep: str | Mapping[str, Iterable[float]] | None) -> str | None:
    if not isinstance(sweep, Mapping):
        return sweep
    if len(sweep) != 1:
        raise ValueError(f"sweep must have one key, got {len(sweep)}")
    ((key, values),) = sweep.items()
    return f"{key}={','.join(repr(float(value)) for value in values)}"


def _learners(
    learner: str | MakeLearner | Sequence[str | MakeLearner] | None,
) -> tuple[list[str], MakeLearner | None]:
    """The learners' names, and the user's own learner if one of them is."""
    if isinstance(learner, str):
        return learner.split(","), None
    listed = [] if learner is None else [learner] if callable(learner) else list(learner)
    own = [each for each in listed if not isinstance(each, str)]
    if len(own) > 1:
        raise ValueError("compare one learner of your own at a time; one seed gives each the same noise")
    return [each if isinstance(each, str) else "own" for each in listed], own[0] if own else None


@explained(
    "simulate",
    scenario="A built-in name, a TOML file, or a dict with that file's keys",
    certificates="Whether to compute each trial's certificates",
    samples="Whether to keep each metric's value in each trial",
    client="A `dask.distributed` client, whose cluster plays the trials",
)
def simulate(
    scenario: Path | Mapping[str, Any] = "noise-adaptive",
    *,
    horizon: int | None = None,
    trials: int | None = None,
    seed: int | None = None,
    dimension: int | None = None,
    noise: float | None = None,
    noise_law: str | None = None,
    learner: str | MakeLearner | Sequence[str | MakeLearner] | None = None,
    probe_radius: float | None = None,
    baseline: bool = False,
    costs: str | ArrayLike | None = None,
    set: str | None = None,
    stop_at: float | None = None,
    sweep: str | Mapping[str, Iterable[float]] | None = None,
    window: int | None = None,
    dynamic: bool = False,
    deep_tail: bool = False,
    populations: int | None = None,
    chains: int | None = None,
    delta: float | None = None,
    threads: int | None = None,
    certificates: bool = True,
    samples: bool = True,
    client: Any = None,
) -> Result:
    """Measures the regret's distribution beside every guarantee.

    `result.samples` has an array over the trials for each metric. A cluster gives the same bits as one core.

    `learner` may be a list, to compare several, and `sweep` a dict such as `{"horizon": [100, 1000]}`. The
    result then has `runs` and `exponents`, and no samples. A learner of your own is a class that is made as
    `cls(set, trials)` and steps all those trials at once: `ask()` returns a row of decisions for each, and
    `tell(gradients)` takes a row for each. `costs` may be a matrix with a row for each round.
    """
    changes = {name: value for name, value in locals().items() if name not in _NOT_FLAGS}
    given = None
    if isinstance(scenario, Mapping):
        given = settings(**(scenario.to_dict() if isinstance(scenario, Record) else scenario))
    else:
        changes["scenario"] = scenario
    if costs is None or isinstance(costs, str):
        changes["costs"] = costs
    else:
        changes["given_costs"] = floats("costs", costs, 2)
    changes["learner"], own = _learners(learner)
    changes["sweep"] = _sweep(sweep)
    simulation = _native.Simulation(settings(no_certificates=not certificates, **changes), given)
    if own is not None and simulation.has_deep_tail():
        raise ValueError("deep_tail needs a built-in learner, or one written in Rust")
    metrics, trials = simulation.sample_shape() if samples else ([], 0)
    kept = np.empty((len(metrics), trials)) if metrics else None
    report = simulation.run(Runner(client, threads, own, kept))
    return Result(report, samples=None if kept is None else dict(zip(metrics, kept, strict=True)))
