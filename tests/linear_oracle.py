"""An independent search for good fixed linear models, with losses that are exact or right to 40 digits.

Whatever it returns is the loss of a real model, so it refutes any lower bound above it.
"""

import decimal
import math
from fractions import Fraction

import numpy as np
from scipy import special

DIGITS = decimal.Context(prec=40)


def dot(left, right):
    return sum(a * b for a, b in zip(left, right, strict=True) if a and b)


def softplus(margin):
    size = DIGITS.divide(min(abs(margin), 200).numerator, min(abs(margin), 200).denominator)
    return max(margin, 0) + Fraction(DIGITS.ln(DIGITS.add(1, DIGITS.exp(-size))))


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


def newton(signed, penalty):
    """Minimises the total of softplus(signed @ weights), plus weights' penalty weights."""

    def value(weights):
        return np.logaddexp(0, signed @ weights).sum() + weights @ penalty @ weights

    weights = np.zeros(signed.shape[1])
    for _ in range(30):
        wrong = special.expit(signed @ weights)
        hessian = signed.T * (wrong * (1 - wrong)) @ signed + 2 * penalty
        scales = 1 / np.sqrt(hessian.diagonal() + 1e-200)
        gradient = signed.T @ wrong + 2 * penalty @ weights
        step = scales * np.linalg.solve(
            hessian * scales * scales[:, None] + 1e-13 * np.eye(len(scales)), scales * gradient
        )
        before = value(weights)
        size = next((size for size in 0.25 ** np.arange(8) if value(weights - size * step) < before), 0)
        weights = weights - size * step
        if size == 0 or gradient @ step < 1e-13:
            break
    return weights


class Problem:
    """Rows and targets with an intercept, a loss, and the `ridge` and `radius` of `regretta learn`."""

    def __init__(self, rows, targets, loss, ridge=0.0, radius=None):
        self.rows = [[Fraction(1), *map(Fraction, row)] for row in rows]
        self.targets = [Fraction(target) for target in targets]
        self.loss = loss
        self.shrink = Fraction(ridge) * len(rows) / 2
        self.radius = radius

    def total(self, weights):
        """The exact objective, once the weights are drawn into the ball."""
        square = dot(weights, weights)
        if self.radius and square > Fraction(self.radius) ** 2:
            factor = Fraction(self.radius / math.sqrt(square) * (1 - 1e-15))
            weights = [factor * weight for weight in weights]
        pairs = zip((Fraction(dot(row, weights)) for row in self.rows), self.targets, strict=True)
        if self.loss == "squared":
            paid = sum((prediction - target) ** 2 for prediction, target in pairs)
        else:
            paid = sum(softplus((1 - 2 * target) * prediction) for prediction, target in pairs)
        return paid + self.shrink * dot(weights, weights)

    def squared_solver(self):
        columns = list(zip(*self.rows, strict=True))
        gram = [[dot(first, second) for second in columns] for first in columns]
        moments = [dot(column, self.targets) for column in columns]
        return lambda shrink: least_squares(gram, moments, shrink)

    def logistic_solver(self, kept):
        """Fits the `kept` rows. With no penalty it works in exactly orthogonal columns."""
        columns = list(zip(*(self.rows[index] for index in kept), strict=True))
        signs = np.array([[1 - 2 * float(self.targets[index])] for index in kept])
        if self.shrink or self.radius:
            signed = signs * np.array(columns, float).T
            return lambda shrink: list(map(Fraction, newton(signed, float(shrink) * np.eye(len(columns)))))
        entries, weights, _ = zip(*orthogonalise(columns), strict=True)
        found = newton(signs * np.array(entries, float).T, np.zeros((len(entries), len(entries))))
        return lambda _: [dot(map(Fraction, found), column) for column in zip(*weights, strict=True)]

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

    def least_found(self, extreme_rows=()):
        """The exact minimum for squared loss with no radius. `extreme_rows` are also tried left out."""
        if self.loss == "squared":
            return self.total(self.within_ball(self.squared_solver()))
        every = range(len(self.rows))
        subsets = {tuple(every), tuple(index for index in every if index not in extreme_rows)} - {()}
        return min(self.total(self.within_ball(self.logistic_solver(kept))) for kept in subsets)
