"""Seeded tables that are hard on floating point, in the ways that real files are."""

from dataclasses import dataclass

import numpy as np

SENTINELS = [999999999.0, -999999999.0, 1e12, 1e15, 1e20, -1e20, 9.969209968386869e36, 1e59]


@dataclass
class Table:
    rows: np.ndarray
    targets: np.ndarray
    loss: str
    penalty: dict
    extreme_rows: list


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

    loss = random.choice(["squared", "logistic"]).item()
    if loss == "logistic":
        targets = (signal > random.logistic(size=count)) * 1.0
    else:
        targets = signal + random.choice([0, 1e-6, 1, 1]) * random.normal(size=count)
        targets = targets * random.choice([1, 1, 1e-8, 1e8]) + random.choice([0, 0, 1e9])

    extreme_rows = [random.choice([0, count - 1, random.integers(count)]) for _ in range(random.integers(3))]
    for row in extreme_rows:
        chosen = random.integers(len(columns), size=random.integers(1, 4))
        rows[row, chosen] = random.choice(SENTINELS)
        if loss == "squared" and random.random() < 0.1:
            targets[row] = random.choice(SENTINELS)

    ridge, radius = random.choice([1e-9, 0.01, 1]).item(), random.choice([0.5, 10, 1e6]).item()
    penalties = [{"ridge": ridge}, {"radius": radius}, {"ridge": ridge, "radius": radius}, {}]
    return Table(rows, targets, loss, penalties[min(random.integers(8), 3)], extreme_rows)
