"""The matrix's rows for the Python package."""

import math
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import streams
from commands import RUNS, plain
from harness import Case, Work

import regretta

DIMENSION = 10_000
# The flags of `RUNS` as arguments.
ARGUMENTS: dict[str, dict[str, Any]] = {
    "learn-10": {"target": "y"},
    "learn-50": {"target": "y"},
    "learn-categories": {"target": "y", "loss": "logistic", "no_hindsight": True},
    "combine": {"target": "y"},
    "allocate": {"label": "y"},
    "audit": {"action": "action", "probability": "p", "reward": "reward"},
    "portfolio": {"input": "relatives"},
    "provision": {"column": "load", "period": 288},
}
warnings.simplefilter("ignore")


def table(rows: int, columns: int, loss: str = "squared") -> tuple[Any, Any]:
    X = streams.dense(rows, columns, loss).to_pandas()
    return X, X.pop("y")


def scikit_learn(method: str, columns: int, rows: int) -> tuple[Work, Work]:
    from sklearn.linear_model import SGDClassifier, SGDRegressor

    from regretta.sklearn import Classifier, Regressor

    X, y = table(rows, columns, "logistic" if method == "predict_proba" else "squared")
    X = np.ascontiguousarray(X / X.std())
    once = {"max_iter": 1, "tol": None, "shuffle": False}
    own, peer = (
        (Classifier(), SGDClassifier("log_loss", **once))
        if method == "predict_proba"
        else (Regressor(), SGDRegressor(**once))
    )
    if method == "fit":
        return partial(own.fit, X, y), partial(peer.fit, X, y)
    return (
        partial(getattr(own.fit(X[:2000], y[:2000]), method), X),
        partial(getattr(peer.fit(X[:2000], y[:2000]), method), X),
    )


def river(method: str, columns: int, rows: int) -> tuple[Work, Work]:
    from river import linear_model, preprocessing

    from regretta.river import Regressor

    X, y = table(rows, columns)
    records = list(zip(X.to_dict("records"), y, strict=True)) if method == "learn_one" else []

    def play(model: Any) -> None:
        for row, target in records:
            model.predict_one(row)
            model.learn_one(row, target)

    def work(model: Any) -> Work:
        model.learn_many(X[:1000], y[:1000])
        works = {
            "learn_many": partial(model.learn_many, X, y),
            "predict_many": partial(model.predict_many, X),
        }
        return works.get(method, partial(play, model))

    return work(Regressor()), work(preprocessing.StandardScaler() | linear_model.LinearRegression())


def on_a_frame(name: str, library: str, rows: int) -> tuple[Work, Work]:
    _, make, arguments, _ = RUNS[name]
    frame = make(rows, *arguments)
    function = getattr(regretta, name.partition("-")[0])
    data = frame.to_pandas() if library == "pandas" else frame
    return partial(function, data, **ARGUMENTS[name]), plain(name, rows)


def descending(rounds: int) -> tuple[Work, Work]:
    centres = streams.generator().normal(size=(8, DIMENSION)) / math.sqrt(DIMENSION)

    def own() -> Any:
        learner = regretta.OGD(regretta.Ball(DIMENSION), strong_convexity=1.0)
        for round in range(rounds):
            learner.tell(learner.ask() - centres[round % 8])
        return learner.certificate()

    def peer() -> None:
        point = np.zeros(DIMENSION)
        for round in range(rounds):
            point = point - (point - centres[round % 8]) / (round + 1)
            point = point / max(1.0, math.sqrt(point @ point))

    return own, peer


def asking(rows: int) -> tuple[Work, Work]:
    from vowpalwabbit import Workspace

    records = [(row, row.pop("y")) for row in streams.contexts(rows, 10).to_dicts()]

    def own() -> None:
        allocator = regretta.Allocator(range(1, 11), seed=0)
        for context, label in records:
            choice = allocator.ask(context)
            allocator.tell(choice.id, choice.action == label)

    def peer() -> None:
        workspace, random = Workspace("--cb_explore_adf --squarecb -q sa --quiet"), streams.generator()
        for context, label in records:
            lines = ["shared |s " + " ".join(f"{name}:{value}" for name, value in context.items())]
            lines += [f"|a action{action}" for action in range(10)]
            shares = workspace.predict(lines)
            drawn = min(9, int(np.searchsorted(np.cumsum(shares), random.random())))
            lines[drawn + 1] = f"0:{int(drawn + 1 != label)}:{shares[drawn]} {lines[drawn + 1]}"
            workspace.learn(lines)

    return own, peer


def estimator(library: Callable[..., Any], method: str, columns: int, must_reach: float | None) -> Case:
    name, peer = ("River", "River, with a scaler") if library is river else ("scikit-learn", "its SGD")
    sizes = (1000, 10_000 if method == "learn_one" else 1_000_000 // columns)
    work = f"{name}'s `{method}`, {columns} columns"
    return Case(f"{method}-{columns}", work, peer, must_reach, sizes, partial(library, method, columns))


def function(name: str, library: str, must_reach: float | None) -> Case:
    work, prepare = f"{name} on a {library} frame", partial(on_a_frame, name, library)
    return Case(f"{library}-{name}", work, "the command on its CSV", must_reach, RUNS[name][3], prepare)


def targets() -> Iterator[Case]:
    for columns in (10, 50):
        yield estimator(scikit_learn, "predict", columns, 2)
        yield estimator(river, "learn_many", columns, 1)
    yield from (function(name, "pandas", 1) for name in ARGUMENTS)
    yield Case("ogd", "`OGD` in 10,000 dimensions", "NumPy, with no certificate", 3, (200, 2000), descending)


def others() -> Iterator[Case]:
    for columns in (10, 50):
        yield from (estimator(scikit_learn, method, columns, None) for method in ("fit", "predict_proba"))
        yield from (estimator(river, method, columns, None) for method in ("learn_one", "predict_many"))
    yield from (function(name, "polars", None) for name in ("learn-10", "learn-categories"))
    yield Case("allocator", "`Allocator`, 10 actions", "Vowpal Wabbit from Python", None, (300, 3000), asking)
