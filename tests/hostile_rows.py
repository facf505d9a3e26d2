"""Seeded tables that are hard on floating point, in the ways that real files are."""

from dataclasses import dataclass

import numpy as np

SENTINELS = [999999999.0, -999999999.0, 1e12, 1e15, 1e20, -1e20, 9.969209968386869e36, 1e59]

LOSSES = ["squared", "logistic", "quantile", "huber", "poisson", "multiclass"]


@dataclass
class Table:
    rows: np.ndarray
    targets: np.ndarray
    loss: str
    penalty: dict
    extreme_rows: list
    # The quantile's level, or Huber's threshold.
    parameter: float | None = None
    weights: np.ndarray | None = None

    @property
    def counts(self):
        return np.ones(len(self.rows)) if self.weights is None else self.weights

    @property
    def settings(self):
        """As the estimators and the command name them."""
        loss = f"huber:{self.parameter!r}" if self.loss == "huber" else self.loss
        return {"loss": loss, **({"quantile": self.parameter} if loss == "quantile" else {}), **self.penalty}


def fresh_columns(random, count):
    """One column or a one-hot group, and the signal that it carries."""
    kind = random.integers(6)
    if kind == 0:
        levels = random.choice(4, count, p=[0.5, 0.3, 0.15, 0.05])
        return list(np.eye(4)[levels].T), random.normal(size=4)[levels]
    values = [
        random.integers(2, size=count) * 1.0,
        random.integers(-9, 10, count) * 1.0,
        random.normal(size=count),
        random.normal(size=count).round(1),
        random.normal(size=count) * (random.random(count) < 0.2),
    ][kind - 1]
    scale = random.choice([1, 1, 1, 1e-9, 1e-3, 1e6, 1e12, 1e-160])
    offset = random.choice([0, 0, 0, 2000, 1.7e9, 1e15])
    return [(values + offset) * scale], random.normal() * values / (values.std() + 0.1)


def derived_column(random, columns):
    """A constant column, or exactly or nearly a combination of others, and the signal in the rest of it."""
    first, second = (columns[index] for index in random.integers(len(columns), size=2))
    hidden = random.integers(-1, 2, len(first))
    nudge = random.choice([1e-6, 1e-10, 1e-13, 1e-15]) * np.abs(first).max()
    choices = [
        (np.full(len(first), random.choice([1, 0.1, 1e9, 0])), 0),
        (first.copy(), 0),
        (first * random.choice([3, -0.5, 1 / 3]), 0),
        (first * 1.8 + 32, 0),
        (first + second, 0),
        (first - second, 0),
        (first.astype(np.float32).astype(float), 0),
        (first + nudge * hidden, 2 * hidden),
        (first + nudge * hidden, 2 * hidden),
    ]
    return choices[random.integers(len(choices))]


def drawn_targets(random, loss, signal):
    """The targets, and the loss's parameter."""
    count = len(signal)
    if loss == "logistic":
        return (signal > random.logistic(size=count)) * 1.0, None
    if loss == "multiclass":
        scores = np.outer(signal, random.normal(size=random.integers(2, 5)))
        return (scores + random.gumbel(size=scores.shape)).argmax(1) * 1.0, None
    if loss == "poisson":
        means = np.exp(np.clip(signal, -3, 3)) * random.choice([0.2, 1, 1, 30, 1e9])
        return random.poisson(means) * random.choice([1, 1, 0.37]), None
    unit = random.choice([1, 1, 1e-8, 1e8])
    targets = (signal + random.choice([0, 1e-6, 1, 1]) * random.normal(size=count)) * unit
    parameters = {
        "quantile": random.choice([0.01, 0.3, 0.5, 0.9]),
        "huber": unit * random.choice([1e-3, 1, 1, 1e3]),
    }
    return targets + random.choice([0, 0, 1e9]), float(parameters.get(loss, 0)) or None


def drawn_weights(random, count):
    kinds = [
        random.integers(4, size=count) * 1.0,
        random.exponential(size=count),
        10 ** random.uniform(-6, 6, count),
    ]
    return kinds[random.integers(3)] if random.random() < 0.3 else None


def table(seed):
    random = np.random.default_rng(seed)
    count = random.choice([1, 3, 8, 15, 25, 40, 60])
    columns, signal = fresh_columns(random, count)
    for _ in range(random.integers(3)):
        if random.random() < 0.4:
            more, part = fresh_columns(random, count)
        else:
            column, part = derived_column(random, columns)
            more = [column]
        columns, signal = columns + more, signal + part
    rows = np.column_stack(columns)[:, random.permutation(len(columns))]

    loss = random.choice(LOSSES).item()
    targets, parameter = drawn_targets(random, loss, signal)

    extreme_rows = [random.choice([0, count - 1, random.integers(count)]) for _ in range(random.integers(3))]
    for row in extreme_rows:
        chosen = random.integers(len(columns), size=random.integers(1, 4))
        rows[row, chosen] = random.choice(SENTINELS)
        if loss not in ("logistic", "multiclass") and random.random() < 0.1:
            sentinel = random.choice(SENTINELS)
            targets[row] = abs(sentinel) if loss == "poisson" else sentinel

    ridge, radius = random.choice([1e-9, 0.01, 1]).item(), random.choice([0.5, 10, 1e6]).item()
    penalties = [{"ridge": ridge}, {"radius": radius}, {"ridge": ridge, "radius": radius}, {}]
    penalty = {} if loss == "multiclass" else penalties[min(random.integers(8), 3)]
    return Table(rows, targets, loss, penalty, extreme_rows, parameter, drawn_weights(random, count))
