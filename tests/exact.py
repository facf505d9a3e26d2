"""Solvers in rational arithmetic that share no code with the product. Each exhibits an allowed decision."""

import decimal
import math
from fractions import Fraction
from itertools import accumulate, permutations

DIGITS = decimal.Context(prec=60)


def dot(left, right):
    return sum(a * b for a, b in zip(left, right, strict=True))


def along(start, share, end):
    return [a + share * (b - a) for a, b in zip(start, end, strict=True)]


def minus(left, right):
    return [a - b for a, b in zip(left, right, strict=True)]


def log(value):
    """To 60 digits."""
    return Fraction(DIGITS.ln(DIGITS.divide(value.numerator, value.denominator)))


def edges(polygon):
    return zip(polygon, polygon[1:] + polygon[:1], strict=True)


def clip(polygon, slope, constant):
    """The part of a polygon, which may be a segment or a point, where `<slope, u> + constant <= 0`."""
    kept = []
    for start, end in edges(polygon):
        here = dot(slope, start) + constant
        there = dot(slope, end) + constant
        if here <= 0:
            kept.append(start)
        if here * there < 0:
            kept.append(along(start, here / (here - there), end))
    return kept


def nearest_on_edge(point, start, end):
    direction = minus(end, start)
    length = dot(direction, direction)
    return (
        along(start, min(1, max(0, dot(minus(point, start), direction) / length)), end) if length else start
    )


def nearest_in_ball(point, centre, radius):
    offset = minus(point, centre)
    square = dot(offset, offset) / radius**2
    if square <= 1:
        return point
    return along(centre, Fraction(10**40, math.isqrt(math.ceil(square * 10**80)) + 1), point)


def filled_mixes(assets, cap):
    """Every vertex of the capped simplex."""
    return set(permutations([min(cap, max(0, 1 - rank * cap)) for rank in range(assets)]))


def cvar(losses):
    """The mean of the worst 5% of the losses, of which the last counts in part."""
    tail = Fraction(len(losses), 20)
    return (
        sum(min(1, max(0, tail - rank)) * loss for rank, loss in enumerate(sorted(losses, reverse=True)))
        / tail
    )


def allowed_mix(weights, periods, cap, max_volatility, max_cvar=None):
    """A mix near `weights` that keeps the limits exactly. What it leaves of 1 is cash."""
    mix = [min(cap, max(0, Fraction(weight))) for weight in weights]
    if sum(mix) > 1:
        mix = [weight / sum(mix) for weight in mix]
    if max_cvar is not None:
        share = max_cvar / max(max_cvar, cvar([1 - growth(mix, period) for period in periods]))
        mix = [share * weight for weight in mix]
        if max_volatility is None:
            return mix
    if max_volatility is None:
        for asset in sorted(range(len(mix)), key=lambda asset: -mix[asset]):
            mix[asset] = min(cap, mix[asset] + 1 - sum(mix))
        return mix
    returns = [growth(mix, period) - 1 for period in periods]
    share = nearest_in_ball([*returns], [0] * len(returns), max_volatility * root_below(len(periods)))
    scale = next((new / old for new, old in zip(share, returns, strict=True) if old), 1)
    return [scale * weight for weight in mix]


def root_below(count):
    return Fraction(math.isqrt(count * 10**80), 10**40)


def growth(mix, period):
    return dot(mix, period) + 1 - sum(mix)


def wealth(held, periods, cost_per_side=0):
    total = Fraction(1)
    drifted = [0] * len(periods[0])
    for mix, period in zip(held, periods, strict=True):
        factor = growth(mix, period)
        total *= factor * (1 - cost_per_side * sum(map(abs, minus(mix, drifted))))
        drifted = [weight * relative / factor for weight, relative in zip(mix, period, strict=True)]
    return total


def least_constant(shortages, budget):
    """The least c for which the parts of the `shortages` above c add up to at most `budget`."""
    totals = accumulate(sorted(shortages, reverse=True))
    return max((total - budget) / count for count, total in enumerate(totals, 1))
