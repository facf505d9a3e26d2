"""The best convex mix of a few forecasters in rational arithmetic. It shares no code with the product."""

from fractions import Fraction
from itertools import combinations

from exact import dot


def errors(forecasts, targets):
    """A row for each round. An absent forecaster counts as the mean of those present."""
    rows = []
    for row, target in zip(forecasts, targets, strict=True):
        present = [Fraction(value) for value in row if value is not None]
        mean = sum(present) / len(present)
        rows.append([(mean if value is None else Fraction(value)) - Fraction(target) for value in row])
    return rows


def loss(error, level):
    """The squared error if there is no `level`, and otherwise the pinball loss."""
    return error * error if level is None else error * ((error > 0) - Fraction(level))


def solve(matrix, right):
    """By elimination; None if the matrix is singular."""
    rows = [[*map(Fraction, row), Fraction(value)] for row, value in zip(matrix, right, strict=True)]
    for column in range(len(rows)):
        pivot = next((index for index in range(column, len(rows)) if rows[index][column]), None)
        if pivot is None:
            return None
        rows[column], rows[pivot] = rows[pivot], rows[column]
        top = [value / rows[column][column] for value in rows[column]]
        rows = [[a - row[column] * b for a, b in zip(row, top, strict=True)] for row in rows]
        rows[column] = top
    return [row[-1] for row in rows]


def stationary_mixes(rows):
    """Where the squared loss is flat."""
    count = len(rows[0])
    columns = list(zip(*rows, strict=True))
    gram = [[*(dot(left, right) for right in columns), 1] for left in columns]
    flat = solve([*gram, [1] * count + [0]], [0] * count + [1])
    return [flat and flat[:-1]]


def corner_mixes(rows):
    """Where as many errors vanish as the weights have freedom."""
    count = len(rows[0])
    for chosen in combinations(set(map(tuple, rows)), count - 1):
        yield solve([*chosen, [1] * count], [0] * (count - 1) + [1])


def least_loss(rows, level):
    """Tries every face of the simplex."""
    totals = []
    for count in range(1, len(rows[0]) + 1):
        for face in combinations(range(len(rows[0])), count):
            part = [[row[column] for column in face] for row in rows]
            mixes = stationary_mixes(part) if level is None else corner_mixes(part)
            allowed = [mix for mix in mixes if mix and min(mix) >= 0]
            totals += [sum(loss(dot(row, mix), level) for row in part) for mix in allowed]
    return min(totals)
