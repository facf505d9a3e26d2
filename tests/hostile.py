"""Seeded inputs that are ordinary, but hard on floating point."""

from dataclasses import dataclass

SENTINELS = [999999999.0, -999.0, 1e20, 9.96921e36, 1e-20]


def column(random, rows):
    """Numbers of size about 1, in one of the shapes that real columns have."""
    kind = random.choice(["noise", "decimals", "flags", "constant", "cancelling", "cancelling"])
    if kind == "noise":
        return [random.gauss(0, 1) for _ in range(rows)]
    if kind == "decimals":
        return [random.randint(-20, 20) / 10 for _ in range(rows)]
    if kind == "flags":
        return [float(random.random() < 0.3) for _ in range(rows)]
    if kind == "constant":
        return [random.choice([0.0, 0.1, -1.0, 1 / 3])] * rows
    half = [random.choice([0.01, 0.1, 0.3, 0.7]) for _ in range(random.choice([1, rows // 2]))]
    half = (half * rows)[: rows // 2]
    values = half + [-value for value in half] + [0.0] * (rows % 2)
    return random.sample(values, rows) if random.random() < 0.5 else values


def columns(random, rows, count):
    """Columns on any scale, some repeated, some with sentinels that may cancel."""
    made = []
    for _ in range(count):
        scale = random.choice([1, 1, 1, 1e-9, 1e-3, 1e7])
        values = [scale * value for value in column(random, rows)]
        if made and random.random() < 0.25:
            sign = random.choice([1, -1])
            values = [sign * value for value in random.choice(made)]
        if random.random() < 0.15:
            sentinel = random.choice(SENTINELS)
            for sign in random.choice([[1], [1, -1]]):
                values[random.randrange(rows)] = sign * sentinel
        made.append(values)
    return made


def table(random, rows, count):
    return [list(row) for row in zip(*columns(random, rows, count), strict=True)]


@dataclass
class Space:
    """A decision set. `low` and `high` bound each coordinate, and `size` is its radius or cap."""

    kind: str
    dimension: int
    low: float
    high: float
    size: float = 1.0
    cut: tuple = ()

    def description(self):
        if self.kind == "polytope":
            return f"polytope:{self.low!r}:{self.high!r}:{self.cut[0]!r},{self.cut[1]!r}<={self.cut[2]!r}"
        settings = {"box": f":{self.low!r}:{self.high!r}", "simplex": ""}
        return self.kind + settings.get(self.kind, f":{self.size!r}")


def space(random):
    kind = random.choice(["box", "box", "box", "ball", "l1", "simplex", "capped-simplex", "polytope"])
    size = random.choice([1.0, 1.0, 0.3, 1e-6, 1e6])
    if kind in ("ball", "l1"):
        return Space(kind, random.choice([1, 2]), -size, size, size)
    if kind == "simplex":
        return Space(kind, random.choice([2, 3]), 0.0, 1.0)
    if kind == "capped-simplex":
        return Space(kind, 3, 0.0, 1.0, random.choice([0.34, 0.4, 0.7]))
    low = size * random.choice([0, 0, -0.5, 0.1, 1e6 + 0.1, -1e9])
    if kind == "box":
        return Space(kind, random.choice([1, 1, 2]), low, low + size)
    slopes = random.choice([(1.0, 1.0), (0.1, -0.3), (3.0, 1e-6)])
    return Space(kind, 2, low, low + size, cut=(*slopes, sum(slopes) * (low + size / 2)))


def relatives(random, rows, assets):
    """A market with flat and repeated assets, and bad ticks that may be undone in the next row."""
    swing = random.choice([1e-9, 1e-4, 0.02, 0.02, 0.4])
    made = []
    for _ in range(assets):
        values = [max(0.05, 1 + swing * value) for value in column(random, rows)]
        if made and random.random() < 0.2:
            values = list(random.choice(made))
        if random.random() < 0.2:
            row = random.randrange(rows)
            values[row] = random.choice([100.0, 0.01, 999999.0, 1.1e-6])
            if row + 1 < rows and random.random() < 0.5:
                values[row + 1] = 1 / values[row]
        made.append(values)
    periods = [list(period) for period in zip(*made, strict=True)]
    if random.random() < 0.1:
        periods[random.randrange(rows)] = [random.uniform(1.1e-6, 3e-6) for _ in range(assets)]
    return periods


def demands(random, rows):
    shift = random.choice([0, 0, 3, 1e3, 1e9])
    return [abs(value + shift) for value in columns(random, rows, 1)[0]]
