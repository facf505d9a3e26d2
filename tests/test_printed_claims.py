"""No sentence of `audit` or `allocate` is false more often than it says. `REGRETTA_CASES` sets the runs."""

import itertools
import os
import re
from collections import defaultdict
from pathlib import Path

import numpy as np
import printed_oracle as oracle
import pytest
from conftest import call
from scipy import stats

CASES = int(os.environ.get("REGRETTA_CASES", 120))


def some(random, flags):
    """Each flag, or none, as a coin says."""
    return {flag: value for flag, value in flags.items() if random.random() < 0.5}


def rewards(random, names, rounds):
    """Each action's rewards, which may drift and follow a context; that context; and their range's flag."""
    context, time = random.normal(size=rounds), np.linspace(-1, 1, rounds)
    terms = random.normal(size=(len(names), 3)) * random.choice([0, 0.3, 2], 3)
    means = 1 / (1 + np.exp(-terms @ [np.ones(rounds), context, time]))
    if random.random() < 0.6:
        return dict(zip(names, 1 * (random.random(means.shape) < means), strict=True)), context, {}
    values = -2 + 12 * random.beta(4 * means + 0.01, 4.01 - 4 * means)
    return dict(zip(names, values.round(2), strict=True)), context, {"--reward-range": "-2:10"}


def log(random, rounds):
    names = [*"ABCD"[: random.integers(2, 5)], "Z"]  # The log never draws Z.
    truth, context, flags = rewards(random, names, rounds)
    count, floor = len(names) - 1, random.choice([0.01, 0.1, 0.25])
    weights = np.exp(
        np.outer(context, random.normal(size=count)) * random.choice([0, 2]) + random.normal(size=count)
    )
    chances = floor + (1 - count * floor) * weights / weights.sum(1, keepdims=True)
    drawn = (chances.cumsum(1)[:, :-1] < random.random((rounds, 1))).sum(1)
    won = np.array(list(truth.values()))[drawn, np.arange(rounds)]
    mix = random.dirichlet(np.ones(len(names)), rounds)
    flags |= some(
        random, {"--actions": ",".join(names[:-1]), "--least-probability": floor, "--policy": "rule"}
    )
    flags |= some(random, {"--target-probability": "mix"}) | {"--probability": "p", "--reward": "won"}
    if {"--actions", "--policy"} & set(flags) or "--target-probability" not in flags or random.random() < 0.5:
        flags["--action"] = "shown"
    columns = {
        "shown": np.take(names, drawn),
        "p": chances[np.arange(rounds), drawn],
        # Only the lower rewards go missing.
        "won": np.where((won <= won.mean()) & (random.random(rounds) < random.choice([0, 0, 0.3])), "", won),
        "rule": np.where(context > 0, "A", "B" if "--actions" in flags else random.choice(["B", "Z"])),
        "mix": mix[np.arange(rounds), drawn],
        "user_id": random.integers(0, 50, rounds),
    }
    columns |= {f"true_{name}": truth[name] for name in names}
    return "audit", columns | {f"mix_{name}": mix[:, index] for index, name in enumerate(names)}, flags


def allocation(random, rounds):
    names = list("ABCDEFG")[: random.integers(2, 8)]
    truth, context, flags = rewards(random, names, rounds)
    columns = {"x": context.round(3), "region": random.choice(["north", "south", "east"], rounds)}
    if random.random() < 0.3:
        columns["y"] = np.take(
            names, (np.array(list(truth.values())) + random.random((len(names), rounds))).argmax(0)
        )
        flags = {"--label": "y"} | some(random, {"--actions": ",".join(names)})
    else:
        columns, flags = columns | truth, flags | {"--rewards": ",".join(names)}
    if ("--rewards" in flags or "--actions" in flags) and random.random() < 0.5:
        costs = [0, *random.integers(1, 4, len(names) - 1)]
        flags["--costs"] = ",".join(f"{name}={cost}" for name, cost in zip(names, costs, strict=True))
        flags |= some(random, {"--budget": round(random.uniform(0, 2), 2)})
        flags |= {"--group": "region", "--max-gap": 0.1} if random.random() < 0.4 else {}
    flags |= some(random, {"--explore": random.choice([0, 0.1, 1]), random.choice(["--delay", "--batch"]): 7})
    return "allocate", columns, flags | {"--seed": random.integers(1000), "--decisions": "decisions.csv"}


def gradients(random, rounds):
    dimension, kind = random.integers(1, 4), random.choice(["ball:1", "box:-1:1", "simplex"])
    x = random.uniform(-1, 1, (rounds, dimension)) * random.choice([0.01, 1]) / np.sqrt(dimension)
    x = random.dirichlet(np.ones(dimension), rounds) if kind == "simplex" else x
    true = random.uniform(-1, 1, dimension) + random.uniform(-1, 1, x.shape) * random.choice([0, 1])
    flags = {"--set": kind} | some(random, {"--strong-convexity": 0.5})
    knowledge = [{}, {"--noise": 0.5}, {"--noise": 0.5, "--one-comparator": None}, {"--gradient-bound": 5}]
    known = knowledge[random.integers(4)]
    series = {"x": x, "g": true + 0.5 * random.choice([-1, 1], x.shape) * bool(known), "true": true}
    columns = {}
    if random.random() < 0.4:
        series["q1_g"] = random.normal(size=dimension) + random.normal(size=x.shape)
        columns["q1"] = (series["q1_g"] * x).sum(1) + random.normal(-0.2, 0.5)
    columns |= {
        f"{name}{axis + 1}": values[:, axis] for name, values in series.items() for axis in range(dimension)
    }
    return "audit", columns, flags | known


def summary(make, seed):
    """The files and flags of a generated run, which may be split over a state, and its last summary."""
    random = np.random.default_rng(seed)
    rounds = int(np.exp(random.uniform(np.log(4), np.log(600))))
    command, columns, flags = make(random, rounds)
    flags |= some(random, {"--delta": random.choice([0.01, 0.2, 0.5]), "--window": random.integers(1, 200)})
    cuts = [0, *([random.integers(1, rounds)] * (random.random() < 0.4)), rounds]
    for name in ["state", "decisions.csv"]:
        Path(name).unlink(missing_ok=True)
    lines, paths = [",".join(map(str, row)) for row in zip(*columns.values(), strict=True)], []
    arguments = [flag if value is None else f"{flag}={value}" for flag, value in flags.items()]
    for start, end in itertools.pairwise(cuts):
        paths.append(f"from-{len(paths)}.csv")
        Path(paths[-1]).write_text("\n".join([",".join(columns), *lines[start:end], ""]))
        keeping = ["--state", "state", "--input-id", start, *["--append"] * (command == "allocate")]
        done = call(command, paths[-1], "--details", *arguments, *keeping * (len(cuts) > 2))
        assert done.returncode in (0, 3), (seed, done.stderr)
    return paths, {flag: str(value) for flag, value in flags.items()}, done.stdout


KINDS = [(log, oracle.log_claims), (allocation, oracle.allocate_claims), (gradients, oracle.gradient_claims)]


@pytest.mark.parametrize(("make", "check"), KINDS, ids=["log", "allocate", "gradients"])
def test_no_sentence_is_false_more_often_than_it_says(make, check):
    misses, allowed = defaultdict(list), defaultdict(float)
    for seed in range(-(-CASES // len(KINDS))):
        for claim in check(*summary(make, seed)):
            assert claim.holds or claim.delta > 0, (seed, claim)
            allowed[claim.kind] += claim.delta
            misses[claim.kind] += [seed] * (not claim.holds)
    print({kind: (len(seeds), round(allowed[kind], 1)) for kind, seeds in misses.items()})
    assert "regret" in misses
    for kind, seeds in misses.items():
        assert not seeds or len(seeds) <= stats.poisson.ppf(0.999, allowed[kind]), (kind, seeds)


@pytest.mark.parametrize(("make", "check"), KINDS, ids=["log", "allocate", "gradients"])
def test_the_oracle_refutes_a_figure_that_is_too_good(make, check):
    paths, flags, text = summary(make, 0)
    boast = re.sub(
        r"at (most|least) \S+ a round (less|more)", "at least 99 a round more", " ".join(text.split("\n", 2))
    )
    boast = boast.replace("cost at least 99", "cost at most -99")
    assert not all(claim.holds for claim in check(paths, flags, boast) if claim.kind == "regret")
