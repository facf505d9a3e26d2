"""An independent search for good fixed linear models, with losses that are exact or right to 60 digits.

Whatever it returns is the loss of a real model, so it refutes any lower bound above it.
"""

import math
from fractions import Fraction

import numpy as np
from exact import DIGITS, log
from scipy import optimize, special

# A larger exponent makes a loss too large to refute anything.
LARGEST_EXPONENT = 2000


def dot(left, right):
    return sum(a * b for a, b in zip(left, right, strict=True) if a and b)


def exp(value):
    """Raising a tiny result only raises a loss."""
    value = Fraction(max(value, -400))
    if value > LARGEST_EXPONENT:
        return value * 10**800
    return Fraction(DIGITS.exp(DIGITS.divide(value.numerator, value.denominator)))


def log_sum_exp(scores):
    top = max(scores)
    return top + log(sum(exp(max(score - top, -200)) for score in scores))


def exact_loss(loss, prediction, target):
    """`loss` is a name and its parameter. A softmax's prediction is a score for each class."""
    match loss:
        case "squared", _:
            return (prediction - target) ** 2
        case "logistic", _:
            return log_sum_exp([0, (1 - 2 * target) * prediction])
        case "quantile", level:
            return (prediction - target) * ((prediction > target) - Fraction(level))
        case "huber", threshold:
            inner = min(abs(prediction - target), Fraction(threshold))
            return inner * (abs(prediction - target) - inner / 2)
        case "poisson", _:
            return deviance(exp(prediction), target, prediction)
        case "multiclass", _:
            return log_sum_exp(prediction) - prediction[int(target)]


def deviance(mean, count, log_mean):
    return max(0, 2 * (mean - count + (count and count * (log(count) - log_mean))))


def smooth_terms(loss, predictions, targets, width):
    """Values, slopes and positive curvatures, in floating point. A kink is rounded off over `width`."""
    errors = predictions - targets
    match loss:
        case "logistic", _:
            signs = 1 - 2 * targets
            wrong = special.expit(signs * predictions)
            return np.logaddexp(0, signs * predictions), signs * wrong, wrong * (1 - wrong)
        case "poisson", _:
            means = np.exp(np.minimum(predictions, 300))
            return 2 * (means - targets * predictions), 2 * (means - targets), 2 * means
        case "quantile", level:
            sizes, tilt = np.hypot(errors, width), 0.5 - level
            return sizes / 2 + tilt * errors, errors / sizes / 2 + tilt, (width / sizes) ** 2 / sizes / 2
        case "huber", threshold:
            slopes, sizes = np.clip(errors, -threshold, threshold), np.hypot(errors, width)
            curvatures = np.where(slopes == errors, 1, threshold * width / sizes**2)
            return slopes * (errors - slopes / 2), slopes, curvatures


def orthogonalise(columns):
    """Gram-Schmidt. Each direction is its entries, its weights on the columns, and its squared length."""
    directions = []
    for index, entries in enumerate(columns):
        weights = [Fraction(other == index) for other in range(len(columns))]
        for earlier, earlier_weights, square in directions:
            if share := dot(entries, earlier) / square:
                entries = [a - share * b for a, b in zip(entries, earlier, strict=True)]
                weights = [a - share * b for a, b in zip(weights, earlier_weights, strict=True)]
        if any(entries):
            directions.append((entries, weights, Fraction(dot(entries, entries))))
    return directions


def unit_basis(columns):
    """Orthogonal columns whose largest entries are 1, and the way back to weights on the given ones."""
    entries, weights, _ = zip(*orthogonalise(columns), strict=True)
    sizes = [max(map(abs, column)) for column in entries]
    design = np.array(
        [[entry / size for entry in column] for column, size in zip(entries, sizes, strict=True)], float
    )

    def restore(found):
        shares = [Fraction(share) / size for share, size in zip(found, sizes, strict=True)]
        return [dot(shares, column) for column in zip(*weights, strict=True)]

    return design.T, restore


def least_squares(gram, moments, shrink):
    """Exact weights, by elimination on the normal equations."""
    size = len(gram)
    system = [[*row, moment] for row, moment in zip(gram, moments, strict=True)]
    for index in range(size):
        system[index][index] += shrink
    for index, pivot_row in enumerate(system):
        for row in system[index + 1 :] if pivot_row[index] else []:
            if share := Fraction(row[index]) / pivot_row[index]:
                row[:] = [a - share * b for a, b in zip(row, pivot_row, strict=True)]
    weights = [Fraction(0)] * size
    for index, row in reversed(list(enumerate(system))):
        if row[index]:
            weights[index] = Fraction(row[-1] - dot(row[:-1], weights)) / row[index]
    return weights


@np.errstate(all="ignore")
def newton(loss, design, targets, counts, shrink):
    """Minimises the loss of `design @ weights`, each row by its count, plus the ridge `shrink`."""

    def value(weights, width):
        return counts @ smooth_terms(loss, design @ weights, targets, width)[0] + shrink * weights @ weights

    weights, identity = np.zeros(design.shape[1]), np.eye(design.shape[1])
    has_kinks = loss[0] in ("quantile", "huber")
    for width in (np.abs(targets).mean() + 1e-100) * 0.05 ** np.arange(8 if has_kinks else 1):
        for _ in range(8 if has_kinks else 40):
            _, slopes, curvatures = smooth_terms(loss, design @ weights, targets, width)
            hessian = design.T * (counts * curvatures) @ design + 2 * shrink * identity
            scales = 1 / np.sqrt(hessian.diagonal() + 1e-200)
            gradient = design.T @ (counts * slopes) + 2 * shrink * weights
            step = scales * np.linalg.solve(
                hessian * scales * scales[:, None] + 1e-13 * identity, scales * gradient
            )
            before = value(weights, width)
            size = next(
                (size for size in 0.25 ** np.arange(20) if value(weights - size * step, width) < before), 0
            )
            if size == 0:
                break
            weights = weights - size * step
    return weights


def softmax(design, classes, counts):
    """The weights of each class's score."""
    chosen = np.eye(classes.max() + 1)[classes]

    def value(flat):
        logs = special.log_softmax(design @ flat.reshape(design.shape[1], -1), axis=1)
        return -counts @ (logs * chosen).sum(1), (design.T * counts @ (np.exp(logs) - chosen)).ravel()

    start = np.zeros(design.shape[1] * chosen.shape[1])
    found = optimize.minimize(value, start, jac=True, method="BFGS", options={"gtol": 1e-8, "maxiter": 150})
    return found.x.reshape(design.shape[1], -1).T


class Problem:
    """A table with an intercept, and the `ridge` and `radius` of `regretta learn`."""

    def __init__(self, table):
        self.rows = [[Fraction(1), *map(Fraction, row)] for row in table.rows.tolist()]
        self.targets = list(map(Fraction, table.targets.tolist()))
        self.counts = list(map(Fraction, table.counts.tolist()))
        self.loss = (table.loss, table.parameter)
        self.shrink = Fraction(table.penalty.get("ridge", 0)) * len(self.rows) / 2
        self.radius = table.penalty.get("radius")

    def paid(self, predictions):
        rows = zip(predictions, self.targets, self.counts, strict=True)
        return sum(
            count * exact_loss(self.loss, prediction, target) for prediction, target, count in rows if count
        )

    def total(self, weights):
        """The exact objective, once the weights are drawn into the ball."""
        square = dot(weights, weights)
        if self.radius and square > Fraction(self.radius) ** 2:
            factor = Fraction(self.radius / math.sqrt(square) * (1 - 1e-15))
            weights = [factor * weight for weight in weights]
        return self.paid(Fraction(dot(row, weights)) for row in self.rows) + self.shrink * dot(
            weights, weights
        )

    def squared_solver(self, kept):
        columns = list(zip(*(self.rows[index] for index in kept), strict=True))
        weighted = [
            [self.counts[index] * entry for index, entry in zip(kept, column, strict=True)]
            for column in columns
        ]
        gram = [[dot(first, second) for second in columns] for first in weighted]
        moments = [dot(column, [self.targets[index] for index in kept]) for column in weighted]
        return lambda shrink: least_squares(gram, moments, shrink)

    def solver(self, kept):
        """Fits the `kept` rows. With no penalty it works in exactly orthogonal columns."""
        if self.loss[0] == "squared":
            return self.squared_solver(kept)
        rows = [self.rows[index] for index in kept]
        targets, counts = (np.array(values, float)[list(kept)] for values in (self.targets, self.counts))
        if self.shrink or self.radius:
            design = np.array(rows, float)
            return lambda shrink: list(
                map(Fraction, newton(self.loss, design, targets, counts, float(shrink)))
            )
        design, restore = unit_basis(list(zip(*rows, strict=True)))
        base = [0] * len(rows[0])
        if self.loss[0] in ("quantile", "huber"):
            # The errors of least squares keep all their digits, however large the targets are.
            base = self.squared_solver(kept)(0)
            targets = np.array([self.targets[index] - dot(self.rows[index], base) for index in kept], float)
        found = restore(newton(self.loss, design, targets, counts, 0.0))
        return lambda _: [first + second for first, second in zip(base, found, strict=True)]

    def within_ball(self, solve):
        """Searches the ball's multiplier by its logarithm."""
        weights = solve(self.shrink)
        if not self.radius or dot(weights, weights) <= self.radius**2:
            return weights
        low, high = -30.0, 70.0
        for _ in range(13):
            middle = (low + high) / 2
            weights = solve(self.shrink + Fraction(float(np.float32(2**middle))))
            low, high = (middle, high) if dot(weights, weights) > self.radius**2 else (low, middle)
        return weights

    def least_of(self, kept):
        if self.loss[0] != "multiclass":
            return self.total(self.within_ball(self.solver(kept)))
        design, restore = unit_basis(list(zip(*(self.rows[index] for index in kept), strict=True)))
        classes = np.array(self.targets, int)
        found = softmax(design, classes[list(kept)], np.array(self.counts, float)[list(kept)])
        models = [*map(restore, found), *[[0] * len(self.rows[0])] * (classes.max() + 1 - len(found))]
        return self.paid([Fraction(dot(row, model)) for model in models] for row in self.rows)

    def least_found(self, extreme_rows=()):
        """Exact for squared loss with no radius. For others, `extreme_rows` are also tried left out."""
        every = tuple(index for index, count in enumerate(self.counts) if count)
        ordinary = (
            every if self.loss[0] == "squared" else tuple(row for row in every if row not in extreme_rows)
        )
        return min((self.least_of(kept) for kept in {every, ordinary} if kept), default=0)
