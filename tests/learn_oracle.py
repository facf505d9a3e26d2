"""Tries to refute the summary of `learn`, from the input and the printed words alone.

It builds the models that the words name, with the features that docs/learn.md describes, and searches them.
"""

import re

import numpy as np

NUMBER = r"(-?[\d.]+(?:e[-+]?\d+)?)"
# Five digits are printed.
ROUNDING = 2e-4


def calendar(days, cycle):
    hours = np.floor(days * 24 + 1e-6).astype(int)
    weekday, angle = (hours // 24 + 3) % 7, 2 * np.pi * days / 365.2425
    month = (hours // 24).astype("datetime64[D]").astype("datetime64[M]").astype(int) % 12
    return {
        "hour": np.eye(24)[hours % 24],
        "weekday": np.eye(7)[weekday],
        "weekend hour": np.eye(24)[hours % 24] * (weekday >= 5)[:, None],
        "season": np.column_stack([wave(k * angle) for k in (1, 2) for wave in (np.sin, np.cos)]),
        "month": np.eye(12)[month],
    }[cycle]


def design(columns, crossed, cycles):
    """The features of these columns. `cycles` gives the first round of each cycle of the calendar."""
    own, factors = [], {}
    for name, values in columns.items():
        if values.dtype.kind == "M":
            days = values.astype("datetime64[s]").astype(float) / 86400
            rounds = np.arange(1, len(days) + 1)[:, None]
            own += [
                days[:, None],
                *(calendar(days, cycle) * (rounds >= first) for cycle, first in cycles.items()),
            ]
            continue
        if values.dtype.kind == "U":
            factors[name] = 1.0 * (values[:, None] == np.unique(values[values != ""]))
        else:
            means = np.nancumsum(values) / np.cumsum(~np.isnan(values))
            factors[name] = np.where(np.isnan(values), means, values)[:, None]
        own.append(factors[name])
    if crossed:
        own.append(np.einsum("ri,rj->rij", *map(factors.get, crossed)).reshape(len(own[0]), -1))
    return np.column_stack([np.ones(len(own[0])), *own])


def losses(title, parameter, margins, y, width=0.0):
    """Each row's loss, slope and curvature. A `width` smooths the last two where the loss has a kink."""
    error = margins - y
    if title == "squared error":
        return error**2, 2 * error, np.full(len(y), 2.0)
    if title == "Huber loss":
        slope = error.clip(-parameter, parameter)
        return slope * (error - slope / 2), slope, parameter / np.maximum(abs(error), parameter)
    if title == "pinball loss":
        size = np.maximum(abs(error), width + 1e-300)
        return abs(error) / 2 + (0.5 - parameter) * error, error / size / 2 + 0.5 - parameter, 0.5 / size
    if title == "Poisson deviance":
        mean = np.exp(margins.clip(max=200))
        return 2 * (mean - y + y * (np.log(np.maximum(y, 1e-300)) - margins)), 2 * (mean - y), 2 * mean
    chance = (1 + np.tanh(margins / 2)) / 2
    return np.logaddexp(0, margins * (1 - 2 * y)), chance - y, chance * (1 - chance)


def objective(title, parameter, X, y, weights, is_softmax):
    """The number of unknowns, and a function that gives the total loss, its gradient and a curvature."""
    if not is_softmax:

        def single(model, width):
            value, slope, curvature = losses(title, parameter, X @ model, y, width)
            return weights @ value, X.T @ (weights * slope), (X.T * (weights * curvature)) @ X

        return X.shape[1], single
    truth = np.eye(int(y.max()) + 1)[y.astype(int)]
    size = X.shape[1] * truth.shape[1]

    def softmax(model, _):
        scores = X @ model.reshape(X.shape[1], -1)
        logs = scores - np.logaddexp.reduce(scores, axis=1, keepdims=True)
        chances = np.exp(logs)
        spread = (X[:, :, None] * chances[:, None]).reshape(len(y), size)
        inner = np.einsum("ri,rj,rk,kl->ikjl", X * weights[:, None], X, chances, np.eye(truth.shape[1]))
        gradient = X.T @ (weights[:, None] * (chances - truth))
        curvature = inner.reshape(size, size) - (spread.T * weights) @ spread
        return -weights @ (logs * truth).sum(1), gradient.ravel(), curvature

    return size, softmax


def least(size, evaluate, ridge, radius):
    """The lowest total with `ridge |model|^2 / 2` that damped Newton steps find within the radius."""

    def total(model, width):
        value, gradient, curvature = evaluate(model, width)
        return value + ridge * model @ model / 2, gradient + ridge * model, curvature + ridge * np.eye(size)

    model = np.zeros(size)
    now = total(model, 1.0)
    for step in range(25):
        _, gradient, curvature = now
        scale = np.sqrt(np.diag(curvature)) + 1e-150
        scaled = curvature / scale / scale[:, None] + 1e-13 * np.eye(size)
        aim = model - np.linalg.solve(scaled, gradient / scale) / scale
        if aim @ aim > radius**2:
            values, vectors = np.linalg.eigh(curvature)
            values, pull = values.clip(1e-12), vectors.T @ (curvature @ model - gradient)
            multiplier = 0.0
            for _ in range(30):
                inside = pull / (values + multiplier)
                norm = np.linalg.norm(inside)
                if norm <= radius * (1 + 1e-9):
                    break
                multiplier += (norm / radius - 1) * norm**2 / (inside**2 / (values + multiplier)).sum()
            aim = vectors @ inside * min(1, radius / norm)
        trials = (
            (trial, total(trial, 0.6**step)) for trial in (model + (aim - model) / 4**k for k in range(5))
        )
        model, after = next(((trial, at) for trial, at in trials if at[0] < now[0]), (model, None))
        if after is None or now[0] - after[0] < 1e-7 * now[0]:
            return (after or now)[0]
        now = after
    return now[0]


def refutations(summary, columns, y, weights, crossed=(), parameter=None, cycles=()):
    """The summary's false statements, and how close the search came to its best model, if it has one.

    `cycles` are those of the printed weights. The models have them throughout, unless the words say not.
    """
    headline, table = summary.split("\n\n", 1)
    headline = " ".join(headline.split())
    facts = dict(
        re.split(r"  +", line, maxsplit=1) for line in table.splitlines() if re.match(r"\S.*  ", line)
    )

    def figure(pattern, text, default=None):
        found = re.search(pattern.replace("#", NUMBER), text)
        return float(found[1].rstrip(".")) if found else default

    rounds = int(figure("#", facts["rounds"]))
    y, weights = y[:rounds], weights[:rounds]
    columns = {name: values[:rounds] for name, values in columns.items()}
    title = re.search(r"\((.*)\)", facts["mean loss"])[1]
    paid = figure("#", facts.get("loss with the ridge", facts["mean loss"]))
    found = {}

    def best(words):
        late = re.findall(r'the ([a-z]+|weekend hour) of "\w+" only from round (\d+)', words)
        ridge, radius = figure("ridge #", words, 0.0), figure("norm at most #", words, np.inf)
        key = (tuple(late), ridge, radius)
        if key not in found:
            X = design(
                columns, crossed, dict.fromkeys(cycles, 1) | {name: int(first) for name, first in late}
            )
            if ridge == 0 and radius == np.inf:
                X[:, 1:] -= X[:, 1:].mean(0)
            problem = objective(title, parameter, X, y, weights, "softmax" in headline)
            found[key] = least(*problem, ridge * rounds, radius) / weights.sum()
        return found[key]

    sentence = re.search(r"(Over all|How much) .*?\. [A-Z]", headline)[0]
    kind = {"Poisson deviance": "log-linear model"}.get(title, "linear model")
    saving, slack = paid - best(sentence), ROUNDING * max(paid, best(sentence)) + 1e-9
    told = np.sqrt if "of RMSE" in sentence else float
    gain, room = told(paid) - told(best(sentence)), ROUNDING * told(max(paid, best(sentence))) + 1e-9
    claims = {
        "the models": kind in sentence,
        "beat every": -gain >= figure("by at least # (?:a row|of RMSE)", sentence, -np.inf) - room,
        "saved at most": gain <= figure("saved at most # (?:a row|of RMSE)", sentence, np.inf) + room,
        "the share saved": gain <= told(paid) * figure("or #%", sentence, np.inf) / 100 + room,
        "the certificate": saving
        <= figure("at most #", facts["certificate"], np.inf) / weights.sum() + slack,
    }
    lately = figure(rf"^In (?:rounds 1 to {rounds}|the {rounds} rounds from \S+) the .*? was #", headline)
    told = np.sqrt if "the RMSE was" in headline else float
    claims["the loss"] = lately is None or np.isclose(lately, told(figure("#", facts["mean loss"])), 1e-4, 0)
    share = figure("#% below that of", headline.split(". ")[0], None) or -figure(
        "#% above", headline.split(". ")[0], 0
    )
    baselines = [
        figure("#", facts[name])
        for name in ("running mean's", "previous target's", "best baseline's")
        if name in facts
    ]
    if lately and share:
        claims["the baseline"] = abs(min(99, 100 * (1 - lately / told(min(baselines)))) - share) <= 0.6
    closeness = None
    if "regret" in facts:
        printed, searched = figure("#", facts["best fixed model's"]), best(facts["best fixed model's"])
        gap = figure("up to # higher", facts.get("solver's tolerance", ""), 0.0) / weights.sum()
        claims["the best model"] = searched >= printed - gap - slack
        claims["the regret"] = (
            abs(figure("#", facts["regret"]) / weights.sum() - (paid - printed)) <= 2 * slack
        )
        closeness = (searched - printed) / paid
    return [claim for claim, holds in claims.items() if not holds], closeness
