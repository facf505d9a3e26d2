"""What the second release, commit af81cf4, offers: states, journals, pickles, flags, keys and examples.

Run with that commit installed, `python second.py CHECKOUT FOLDER` records them in a new folder. Keys and
Python names are recorded only if its user docs show them. The folder beside this file was written that way,
and is never changed.
"""

import gzip
import json
import os
import pickle
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import offer
import pandas as pd

import regretta
import regretta.river
import regretta.sklearn

BINARY = os.environ.get("REGRETTA_COMMAND")
COMMAND = [BINARY] if BINARY else [sys.executable, "-m", "regretta"]
TASKS = ["learn", "combine", "allocate", "audit", "portfolio", "provision"]
COMMANDS = [*offer.COMMANDS, "combine", "allocate", *(f"serve {task}" for task in TASKS)]
ROWS = 60
NUMBER, LOGGED = "--target y --drop label,count,kind", "--action action --probability p --reward reward"
REWARDS, COSTS = "--rewards gift,coupon", "--costs gift=1,coupon=0"
# The input and the flags of each state, whose name begins with its task. It holds half of the input.
STATES = {
    "learn-squared": ("rows.csv", "--target y --drop label,count"),
    "learn-delay": ("rows.csv", f"{NUMBER} --delay 3 --interval 0.8"),
    "learn-batch": ("rows.csv", f"{NUMBER} --batch 7 --learner newton --weight w"),
    "learn-served": ("rows.csv", f"{NUMBER} --served b --max-loss 1000"),
    "learn-ridge": ("rows.csv", f"{NUMBER},day --ridge 0.1 --learner ogd"),
    "learn-radius": ("rows.csv", f"{NUMBER},day --radius 5"),
    "learn-logistic": ("rows.csv", "--target label --positive spam --drop y,count --delay 2"),
    "learn-multiclass": ("rows.csv", "--target kind --loss multiclass --drop y,label,count --delay 2"),
    "learn-classes": ("rows.csv", "--target kind --classes red,green,blue --drop y,label,count"),
    "learn-poisson": ("rows.csv", "--target count --loss poisson --drop y,label,kind"),
    "learn-huber": ("rows.csv", f"{NUMBER} --loss huber"),
    "learn-quantile": ("rows.csv", f"{NUMBER} --quantile 0.8 --delay 2"),
    "learn-text": ("notes.csv", "--target y --text note --categorical code --cross code:a --missing -999"),
    "learn-sparse": ("rows.svm", "--loss logistic"),
    "combine-squared": ("forecasts.csv", "--target y"),
    "combine-delay": ("forecasts.csv", "--target y --delay 3 --interval 0.8"),
    "combine-convex": ("forecasts.csv", "--target y --convex --loss absolute --batch 7"),
    "combine-quantile": ("forecasts.csv", "--target y --quantile 0.8"),
    "allocate-plain": ("offers.csv", REWARDS),
    "allocate-budget": ("offers.csv", f"{REWARDS} {COSTS} --budget 0.4 --delay 3 --seed 5"),
    "allocate-gap": ("offers.csv", f"{REWARDS} {COSTS} --group region --max-gap 0.2 --explore 0.2"),
    "allocate-label": ("rows.csv", "--label kind --drop y,label,count --reward-range 0:2 --batch 7"),
    "audit-exact": ("gradients.csv", "--set box:0:1"),
    "audit-noise": ("gradients.csv", "--set box:0:1 --noise 2 --strong-convexity 1 --constraint-noise 1"),
    "audit-bounded": ("gradients.csv", "--set box:0:1 --gradient-bound 9"),
    "audit-log": ("log.csv", LOGGED),
    "audit-floor": ("log.csv", f"{LOGGED} --actions old,new --least-probability 0.25"),
    "audit-policy": ("log.csv", f"{LOGGED} --policy rule --target-probability q --reward-range 0:2"),
    "portfolio-blend": ("prices.csv", "--cost-per-side 0.001"),
    "portfolio-compared": ("prices.csv", "--learner eg,uniform,buy-and-hold,ons,leader,ogd,olmar,pamr"),
    "portfolio-risk": ("prices.csv", "--max-weight 0.5 --max-volatility 0.01 --max-turnover 0.1"),
    "portfolio-tail": ("prices.csv", "--max-cvar 0.02 --max-drawdown 0.1 --holdings oil=0.5"),
    "portfolio-long": ("long.csv", "--by asset --price close"),
    "provision-paced": ("load.csv", "--demand load --period 6"),
    "provision-lead": ("load.csv", "--demand load --period 6 --lead 2 --replica-size 5 --cooldown 2"),
    "provision-rounds": ("load.csv", "--demand load --max-short-rounds 0.2 --limit-window 20"),
    "provision-sure": ("load.csv", "--demand load --period 6 --max-demand 300"),
    "provision-given": ("load.csv", "--demand load --period 6 --capacity servers"),
    "provision-paper": ("load.csv", "--demand load --period 6 --learner primal-dual"),
    "provision-services": ("services.csv", "--demand load --by service --period 6"),
}
# The input, the flags and the outcome's columns of each service. It was killed with decisions waiting.
SERVICES = {
    "learn-squared": ("rows.csv", "--drop label,count --interval 0.8", ["y"]),
    "learn-logistic": ("rows.csv", "--positive spam --drop y,count", ["label"]),
    "learn-multiclass": ("rows.csv", "--loss multiclass --drop y,label,count", ["kind"]),
    "learn-quantile": ("rows.csv", "--quantile 0.8 --drop label,count", ["y"]),
    "combine-squared": ("forecasts.csv", "--interval 0.8", ["y"]),
    "combine-quantile": ("forecasts.csv", "--quantile 0.8", ["y"]),
    "allocate-budget": ("offers.csv", f"--actions gift,coupon {COSTS} --budget 0.4 --drop coupon", ["gift"]),
    "audit-exact": (
        "gradients.csv",
        "--set box:0:1 --decisions x1 --gradients g1 --constraints q1",
        ["g1", "q1", "q1_g1"],
    ),
    "audit-log": ("log.csv", LOGGED, ["reward"]),
    "portfolio-blend": ("prices.csv", "--assets oil,gold,tin --cost-per-side 0.001", ["oil", "gold", "tin"]),
    "provision-lead": ("load.csv", "--demand load --period 6 --lead 1", ["load"]),
}
# How many rows late a service's outcomes come.
LATE = 3
# What the tasks have added up over their rounds.
TOTALS = ["mean_loss", "mean_reward", "log_wealth", "cost", "shortfall"]


def result(*arguments):
    done = subprocess.run([*COMMAND, *map(str, arguments), "--json"], capture_output=True, text=True)
    assert done.returncode in (0, 3), done.stderr
    return json.loads(done.stdout)


def serve(task, state, requests, flags="", kill=False):
    arguments = [*COMMAND, "serve", task, "--state", str(state), *flags.split()]
    with subprocess.Popen(arguments, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as service:
        answers = []
        for request in requests:
            print(json.dumps(request), file=service.stdin, flush=True)
            answers.append(json.loads(service.stdout.readline()))
        if kill:
            service.kill()
    return answers


def figures(report):
    """What a state must not lose."""
    totals = {name: report[name] for name in TOTALS if report.get(name) is not None}
    windows = [window["rounds"] for window in report["windows"]]
    return {"rounds": report["rounds"], "windows": windows, "totals": totals}


def requests(name, folder):
    """A service's requests in three parts: before a clean end, before a kill, and the outcomes still due."""
    data, _, told = SERVICES[name]
    rows = json.loads(pd.read_csv(folder / data, nrows=ROWS // 2).to_json(orient="records"))
    asks, tells = [], []
    for id, row in enumerate(rows):
        outcome = {column: row.pop(column) for column in told}
        row.pop("servers", None)
        asks.append({"id": id, "ask": row})
        tells.append({"id": id, "tell": outcome if len(told) > 1 else outcome[told[0]]})
    sent = asks[:LATE] + [request for pair in zip(asks[LATE:], tells, strict=False) for request in pair]
    return sent[:35], sent[35:], tells[-LATE:]


def rows_with_text():
    return [{"size": size, "colour": "red" if shade > 0 else "blue"} for size, shade, _ in offer.X]


def objects():
    """More objects than `offer.objects` has. Estimators and allocators have decisions waiting."""
    ball, X, rows = regretta.Ball(2), offer.X, rows_with_text()
    numbers, classes = X @ [1, 2, 3], X.argmax(axis=1)
    made = {
        "learner-optimistic": regretta.Learner(ball, "optimistic"),
        "learner-ftrl": regretta.Learner(ball, "ftrl"),
        "learner-ensemble": regretta.Learner(ball, "ensemble"),
        "learner-penalty": regretta.ExponentialPenalty(ball, 1, horizon=9, gradient_bound=3),
        "learner-sgd": regretta.SGD(ball, gradient_bound=3),
        "learn-sklearn-interval": regretta.sklearn.Regressor(interval=0.8).fit(X, numbers),
        "learn-sklearn-quantile": regretta.sklearn.Regressor(loss="quantile", quantile=0.8).fit(X, numbers),
        "learn-sklearn-frame": regretta.sklearn.Regressor().fit(pd.DataFrame(rows), numbers),
        "learn-sklearn-classes": regretta.sklearn.Classifier().fit(X, classes),
        "learn-sklearn-labels": regretta.sklearn.Classifier().fit(X, np.where(X[:, 0] > 0, "up", "down")),
        "learn-river-interval": regretta.river.Regressor(interval=0.8),
        "learn-river-labels": regretta.river.Classifier(),
        "learn-river-classes": regretta.river.Classifier(loss="multiclass"),
        "allocate-plain": regretta.Allocator(3, seed=1),
        "allocate-budget": regretta.Allocator(["gift", "coupon"], costs=[1, 0], budget=0.4, max_pending=50),
    }
    for name, held in made.items():
        for index, row in enumerate(rows):
            if name.startswith("learner"):
                step(held)
            elif "river" in name:
                held.learn_one(row, outcome(name, index))
            elif name.startswith("allocate"):
                held.tell(held.ask(row).id, outcome(name, index))
    return made, {name: wait(name, held) for name, held in made.items()}


def outcome(name, index):
    kinds = {
        "classes": index % 3,
        "labels": ["up", "down"][index % 2] if "sklearn" in name else index % 2 == 0,
    }
    return kinds.get(name.rpartition("-")[2], index % 2)


def step(learner):
    point = learner.ask()
    if isinstance(learner, regretta.ExponentialPenalty):
        learner.tell(point - 0.3, [point[0] - 0.1], [[1.0, 0.0]])
    else:
        learner.tell(point - 0.3)


def wait(name, held):
    """Leaves decisions waiting, and returns their ids."""
    rows = rows_with_text()[:LATE]
    if "sklearn" in name:
        return held.ask(pd.DataFrame(rows) if "frame" in name else offer.X[:LATE])[0].tolist()
    return [] if name.startswith("learner") else [held.ask(row).id for row in rows]


def settle(name, held, ids):
    """Tells the waiting decisions' outcomes, and returns numbers that depend on how they were served."""
    if name.startswith("learner"):
        step(held)
        return [held.rounds, *held.ask()]
    for index, id in enumerate(ids):
        held.tell(*(([id], [outcome(name, index)]) if "sklearn" in name else (id, outcome(name, index))))
    if name.startswith("allocate"):
        return [held.result().rounds, held.result().mean_reward]
    return [held.mean_loss_ if "sklearn" in name else held.mean_loss]


def write_inputs(folder):
    random = np.random.default_rng(0)
    a, b, c = random.normal(size=(3, ROWS)).round(3)
    days = pd.date_range("2024-01-01", periods=ROWS)
    y = a - 2 * b + c
    load = 100 + 30 * np.sin(np.arange(ROWS)) + 5 * a
    prices = 100 * np.exp(random.normal(0, 0.02, (ROWS, 3)).cumsum(0))
    is_new = random.random(ROWS) < 0.25
    tables = {
        "rows.csv": {
            "day": days,
            "a": np.where(np.arange(ROWS) % 9 == 4, np.nan, a),
            "b": b,
            "w": random.integers(1, 4, ROWS),
            "kind": random.choice(["red", "green", "blue"], ROWS),
            "y": y,
            "label": np.where(y > 0, "spam", "ham"),
            "count": random.poisson(np.exp(1 + a / 2)),
        },
        "notes.csv": {
            "note": [" ".join(random.choice(["late", "cold", "good", "cheap"], 2)) for _ in days],
            "code": random.integers(1, 4, ROWS),
            "a": np.where(np.arange(ROWS) % 9 == 4, -999, a),
            "y": y,
        },
        "forecasts.csv": {"day": days, "y": load, "sharp": load + b, "high": load + 2 + 3 * c},
        "offers.csv": {
            "age": (40 + 10 * a).round(),
            "region": np.where(b > 0, "north", "south"),
            "gift": 1 * (a + c > 0),
            "coupon": 1 * (random.random(ROWS) < 0.4),
        },
        "gradients.csv": {"x1": random.random(ROWS), "g1": a, "q1": b - 1, "q1_g1": 0.5},
        "log.csv": {
            "action": np.where(is_new, "new", "old"),
            "p": np.where(is_new, 0.25, 0.75),
            "reward": 1 * (c > 0),
            "rule": np.where(a > 0, "new", "old"),
            "q": 0.5,
        },
        "prices.csv": {"date": days, **dict(zip(["oil", "gold", "tin"], prices.T, strict=True))},
        "long.csv": {
            "date": days[:31].repeat(2),
            "asset": ["oil", "gold"] * 31,
            "close": prices[:31, :2].ravel(),
        },
        "load.csv": {"time": days, "load": load, "servers": 150},
        "services.csv": {"time": days[:30].repeat(2), "service": ["web", "api"] * 30, "load": load},
    }
    for name, columns in tables.items():
        pd.DataFrame(columns).to_csv(folder / name, index=False, float_format="%.6g")
    pairs = (" ".join(f"{index}:1" for index in np.unique(random.integers(0, 99, 6))) for _ in y)
    (folder / "rows.svm").write_text(
        "".join(f"{int(v > 0)} {row}\n" for v, row in zip(y, pairs, strict=True))
    )


def record_state(name, folder, shown):
    task, (data, flags) = name.partition("-")[0], STATES[name]
    flags = [*flags.split(), "--window", 12]
    Path("first").write_text(offer.halves(folder / data)[0])
    stored, whole = result(task, "first", *flags, "--state", name), result(task, folder / data, *flags)
    keep(Path(name).read_bytes(), folder / f"{name}.state.gz")
    keys = sorted(key for key in offer.keys(whole) if shown.issuperset(key.split(".")))
    recorded = {"stored": figures(stored), "whole": figures(whole), "keys": keys}
    if task == "learn":
        recorded["predictions"] = result("predict", folder / data, "--state", name)["predictions"][-5:]
    return recorded


def record_service(name, folder):
    task, state = name.partition("-")[0], f"{name}.journal"
    first, second, due = requests(name, folder)
    flags = f"{SERVICES[name][1]} --window 12 --checkpoint-every 1000"
    answers = serve(task, state, first, flags) + serve(task, state, second, flags, kill=True)
    keep(Path(state).read_bytes(), folder / f"{state}.gz")
    before, *told, after = serve(task, state, [{"report": True}, *due, {"report": True}], flags)
    assert not [answer for answer in answers + told if "error" in answer], (name, answers, told)
    return {"before": figures(before), "after": figures(after), "answer": sorted(answers[LATE])}


def keep(content, path):
    path.write_bytes(gzip.compress(content, mtime=0))


def record(checkout, folder):
    folder.mkdir()
    write_inputs(folder)
    pages = [checkout / "README.md", *sorted(checkout.glob("docs/*.md"))]
    texts = {page.stem: page.read_text() for page in pages if page.stem != "architecture"}
    code = re.findall(r"```(?:python|sh)\n.*?```|`[^`\n]+`", "".join(texts.values()), re.DOTALL)
    shown = set(re.findall(r"\w+", " ".join(code)))
    examples = [
        [page, language, block]
        for page, text in texts.items()
        for language, block in re.findall(r"```(python|sh)\n(.*?)```", text, re.DOTALL)
        if "regretta" in block and "cargo" not in block
    ]
    examples += [[path.stem, "python", path.read_text()] for path in sorted(checkout.glob("examples/*.py"))]
    earlier, (made, waiting) = offer.objects(), objects()
    pickles = {name: pickle.dumps(held) for name, held in {**earlier, **made}.items()}
    keep(pickle.dumps(pickles), folder / "objects.pickle.gz")
    for name, ids in waiting.items():
        if ids:
            made[name].save(name + ".saved")
            keep(Path(name + ".saved").read_bytes(), folder / f"{name}.saved.gz")
    recorded = {
        "flags": {name: sorted(flags(name)) for name in COMMANDS},
        "python": {name: it for name, it in offer.python_names().items() if name.split(".")[-1] in shown},
        "examples": examples,
        "states": {name: record_state(name, folder, shown) for name in STATES},
        "services": {name: record_service(name, folder) for name in SERVICES},
        "objects": {name: np.asarray(offer.advance(held), float).tolist() for name, held in earlier.items()},
        "waiting": {name: [ids, settle(name, made[name], ids)] for name, ids in waiting.items()},
    }
    keep(json.dumps(recorded).encode(), folder / "offer.json.gz")


def flags(name):
    text = subprocess.run([*COMMAND, *name.split(), "--help"], capture_output=True, text=True).stdout
    return set(re.findall(r"^ +(?:-\w, )?(--[\w-]+)", text, re.MULTILINE))


if __name__ == "__main__":
    places = [Path(argument).resolve() for argument in sys.argv[1:]]
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        record(*places)
