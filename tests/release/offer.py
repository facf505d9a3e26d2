"""What a release offers: its flags, JSON keys, Python names, states and pickles.

Run with a release installed, `python offer.py FOLDER` records all of them in a new folder. The folders
beside this file were written that way, and are never changed.
"""

import inspect
import json
import pickle
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd

import regretta
import regretta.river
import regretta.sklearn

COMMANDS = ["simulate", "bound", "reproduce", "learn", "predict", "audit", "portfolio", "provision"]
# The command, its input and its flags. A state holds the first half of the input.
STATES = {
    **{
        f"{loss}-{name}": ("learn", "rows.csv", f"{target} {flags}")
        for loss, target in [
            ("squared", "--target y --drop label"),
            ("logistic", "--target label --positive spam --drop y"),
        ]
        for name, flags in [
            ("auto", ""),
            ("newton", "--learner newton --categorical code --missing -999"),
            ("ridge", "--ridge 0.1"),
            ("radius", "--radius 5"),
            ("ogd", "--learner ogd --ridge 0.1"),
        ]
    },
    "sparse": ("learn", "rows.svm", "--loss logistic"),
    "sparse-ridge": ("learn", "rows.svm", "--ridge 0.1"),
    **{
        name: ("portfolio", "prices.csv", f"--learner {name} --cost-per-side 0.001")
        for name in ["blend", "uniform", "buy-and-hold", "eg", "ons", "leader", "ogd"]
    },
    "limits": ("portfolio", "prices.csv", "--max-weight 0.5 --max-volatility 0.01"),
    **{
        name: ("provision", "load.csv", f"--demand load --period 6 --learner {name}")
        for name in ["paced", "paper", "primal-dual"]
    },
    "sure": ("provision", "load.csv", "--demand load --period 6 --max-demand 300"),
    "given": ("provision", "load.csv", "--demand load --period 6 --capacity servers"),
}
RUNS = [
    *(f"{command} {data} {flags}" for command, data, flags in STATES.values()),
    "learn rows.csv --target y --drop label --no-hindsight --on-bad-row skip --skip-rows 2",
    "learn rows.csv --target y --drop label,kind,day --stop-at 1000 --seed 1 --max-rounds 1000",
    "audit log.csv --set box:0:1",
    "audit log.csv --set box:0:1 --noise 0.1 --one-comparator --strong-convexity 1 --constraint-noise 1",
    "audit log.csv --set box:0:1 --gradient-bound 9 --decisions x1 --gradients g1 --tolerance 0.01",
    "bound --noise 0.15 --horizon 1000",
    "bound --value-noise 0.3 --dimension 1 --horizon 2000",
    "simulate --trials 64 --horizon 20",
    "simulate bandit --trials 64 --horizon 20",
    "simulate constrained --trials 64 --horizon 20",
    "simulate epochs --trials 64 --horizon 20",
    "simulate --costs independent --stop-at 1 --trials 64 --horizon 20",
    "simulate --replay 3 --horizon 20",
]


def command(*arguments):
    done = subprocess.run([sys.executable, "-m", "regretta", *map(str, arguments)], capture_output=True)
    assert done.returncode in (0, 3), done.stderr
    return done.stdout.decode()


def result(*arguments):
    return json.loads(command(*arguments, "--json"))


def flags(name):
    return sorted(set(re.findall(r"^ +(?:-\w, )?(--[\w-]+)", command(name, "--help"), re.MULTILINE)))


def keys(value, path=""):
    """The dotted path of every key, but for those that name a formula's terms or a model's features."""
    if isinstance(value, list):
        return {key for entry in value for key in keys(entry, path)}
    if not isinstance(value, dict):
        return set()
    named = {name: entry for name, entry in value.items() if name != "terms"}
    inner = (keys(entry, f"{path}{name}.") for name, entry in named.items() if name != "weights")
    return {path + name for name in named}.union(*inner)


def parameters(function):
    listed = inspect.signature(function).parameters.values()
    return [[entry.name, entry.kind.name, entry.default is entry.empty] for entry in listed]


def python_names():
    """Each public name with its parameters: their names, their kinds and whether they are required."""
    names = {}
    for module in (regretta, regretta.river, regretta.sklearn):
        for name in module.__all__:
            item, path = getattr(module, name), f"{module.__name__}.{name}"
            names[path] = parameters(item) if callable(item) else None
            ours = [base for base in getattr(item, "__mro__", []) if base.__module__.startswith("regretta")]
            for member in {member for base in ours for member in vars(base)}:
                if not member.startswith(("_", "set_")):
                    held = getattr(item, member)
                    names[f"{path}.{member}"] = parameters(held) if callable(held) else None
    return dict(sorted(names.items()))


def check_python_names(recorded):
    """Every call that fitted the recorded names fits today's."""
    today = python_names()
    for name, released in recorded.items():
        assert name in today
        if released is None:
            continue
        positional = [entry[0] for entry in released if entry[1] == "POSITIONAL_OR_KEYWORD"]
        assert [entry[0] for entry in today[name] if entry[1] != "KEYWORD_ONLY"][
            : len(positional)
        ] == positional
        assert {entry[0] for entry in released} <= {entry[0] for entry in today[name]}, name
        required = [
            {entry[0] for entry in listed if entry[2] and entry[1] != "VAR_KEYWORD"}
            for listed in (today[name], released)
        ]
        assert required[0] <= required[1], name


def halves(path):
    lines = Path(path).read_text().splitlines(keepends=True)
    header = lines[:1] if str(path).endswith(".csv") else []
    middle = len(lines) // 2
    return "".join(lines[:middle]), "".join(header + lines[middle:])


X = np.cos(np.arange(60.0) ** 2).reshape(20, 3)


def advance(held):
    """Takes a pickled object one step on, and returns numbers that depend on all that it holds."""
    if isinstance(held, regretta.Set):
        return held.project([2.0, -1.0])
    if isinstance(held, regretta.Result):
        return [held.rounds, len(held.figures())]
    if isinstance(held, regretta.Guarantee):
        return [held.value]
    if isinstance(held, regretta.Certifier):
        held.record([0.1, 0.2], [1.0, -1.0])
        return [held.rounds, held.certificate().value]
    if isinstance(held, regretta.OGD | regretta.PrimalDual | regretta.Bandit):
        point = held.ask()
        if isinstance(held, regretta.Bandit):
            held.tell((point**2).sum(axis=-1))
        elif isinstance(held, regretta.OGD):
            held.tell(point - 0.3)
        else:
            held.tell(point - 0.3, [point[0] - 0.1], [[1.0, 0.0]])
        return [held.rounds, *held.ask().ravel()]
    if hasattr(held, "partial_fit"):
        before = [*np.ravel(held.coef_), held.mean_loss_]
        held.partial_fit(X[:2], getattr(held, "classes_", X[:, 0])[:2])
        return before
    before = [*held.weights.values(), held.mean_loss]
    held.learn_one({"size": 1.0, "colour": "red"}, True)
    return before


def objects():
    ball, strong = regretta.Ball(2), {"strong_convexity": 1.0}
    made = {
        "ball": ball,
        "box": regretta.Box(2, 0, 1),
        "simplex": regretta.Simplex(2),
        "capped-simplex": regretta.CappedSimplex(2, 0.7),
        "l1-ball": regretta.L1Ball(2),
        "polytope": regretta.Polytope([[1, 1]], [1], 0, 1),
        "described": regretta.Set("box:0:1", 2),
        "exact": regretta.Certifier(ball),
        "noisy": regretta.Certifier(ball, noise=0.1),
        "bounded": regretta.Certifier(ball, gradient_bound=3.0),
        **{
            f"ogd-{step}": regretta.OGD(ball, step=step, **strong)
            for step in ["paper", "damped", "adaptive", 0.1]
        },
        **{
            f"bandit-{points}": regretta.Bandit(ball, probe_radius=0.1, points=points, **strong)
            for points in (1, 2)
        },
        **{
            update: regretta.PrimalDual(ball, 1, horizon=9, update=update)
            for update in ["observed", "drift-plus-penalty"]
        },
        "result": regretta.provision(100 + X.ravel(), period=6),
        "guarantee": regretta.bound().bounds.theorem_1,
        "three-classes": regretta.sklearn.Classifier().fit(X, X.argmax(axis=1)),
    }
    for learner, ridge in [("auto", 0.0), ("newton", 0.0), ("ogd", 0.1)]:
        chosen = {"learner": learner, "ridge": ridge}
        made[f"sklearn-regressor-{learner}"] = regretta.sklearn.Regressor(**chosen).fit(X, X @ [1, 2, 3])
        made[f"sklearn-classifier-{learner}"] = regretta.sklearn.Classifier(**chosen).fit(X, X[:, 0] > 0)
        made[f"river-regressor-{learner}"] = regretta.river.Regressor(**chosen)
        made[f"river-classifier-{learner}"] = regretta.river.Classifier(**chosen)
    for held in made.values():
        if hasattr(held, "learn_one"):
            for size, shade, _ in X:
                held.learn_one({"size": size, "colour": "red" if shade > 0 else "blue"}, bool(size > shade))
        advance(held)
    return made


def write_inputs(folder):
    random, rows = np.random.default_rng(0), 60
    a, b = random.normal(size=(2, rows)).round(3)
    days = pd.date_range("2024-01-01", periods=rows)
    signal = a - 2 * b + random.normal(size=rows)
    tables = {
        "rows.csv": {
            "day": days,
            "a": np.where(np.arange(rows) % 9 == 0, np.nan, a),
            "b": b,
            "code": random.integers(1, 4, rows),
            "kind": random.choice(["red", "blue"], rows),
            "y": signal.round(3),
            "label": np.where(signal > 0, "spam", "ham"),
        },
        "prices.csv": {
            "date": days,
            **{name: 100 * np.exp(random.normal(0, 0.02, rows).cumsum()) for name in ("oil", "gold", "tin")},
        },
        "load.csv": {"time": days, "load": 100 + 30 * np.sin(np.arange(rows)) + 5 * a, "servers": 150},
        "log.csv": {"x1": random.random(rows), "g1": a, "q1": b - 1, "q1_g1": 0.5},
    }
    for name, columns in tables.items():
        pd.DataFrame(columns).to_csv(folder / name, index=False, float_format="%.6g")
    pairs = (" ".join(f"{index}:1" for index in np.unique(random.integers(0, 999, 30))) for _ in signal)
    (folder / "rows.svm").write_text(
        "".join(f"{int(y > 0)} {row}\n" for y, row in zip(signal, pairs, strict=True))
    )


def located(line, folder):
    return [folder / word if word.endswith((".csv", ".svm")) else word for word in line.split()]


def record(folder):
    folder.mkdir()
    write_inputs(folder)
    results, first = {}, folder / "first-half"
    for name, (job, data, settings) in STATES.items():
        first.write_text(halves(folder / data)[0])
        state = folder / f"{name}.state"
        results[name] = {"stored": result(job, first, *settings.split(), "--state", state)}
        results[name]["whole"] = result(job, folder / data, *settings.split())
        for stored in results[name].values():
            stored.update(certificate=stored["certificate"]["value"], settings=None, best_fixed=None)
        if job == "learn":
            results[name]["predict"] = result("predict", folder / data, "--state", state)
    first.unlink()
    made = objects()
    (folder / "objects.pickle").write_bytes(pickle.dumps(made))
    offer = {
        "flags": {name: flags(name) for name in COMMANDS},
        "keys": {line: sorted(keys(result(*located(line, folder)))) for line in RUNS},
        "python": python_names(),
        "states": results,
        "objects": {name: np.asarray(advance(held), float).tolist() for name, held in made.items()},
    }
    (folder / "offer.json").write_text(json.dumps(offer, separators=(",", ":")) + "\n")


if __name__ == "__main__":
    record(Path(sys.argv[1]))
