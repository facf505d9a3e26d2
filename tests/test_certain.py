"""No certain certificate, verdict of infeasibility or gap is refuted by a decision that is scored exactly.

`REGRETTA_CASES` is the number of seeded cases in all. A number in a case stands either for its binary value
or for the decimal that prints it, and a bound must hold both ways. Its comparisons have no tolerance.
"""

import csv
import json
import math
import os
import warnings
from fractions import Fraction
from itertools import accumulate, pairwise
from pathlib import Path
from random import Random

import exact
import hostile
import numpy as np
import pytest
from exact import dot, minus
from scipy import optimize

import regretta
from regretta import _native

CASES = int(os.environ.get("REGRETTA_CASES", "600"))


@pytest.fixture
def command(capfd):
    """Runs a command on a table in this process, and gives its JSON object."""

    def run(name, header, rows, **settings):
        lines = [",".join(header), *(",".join(map(repr, row)) for row in rows)]
        Path("rows.csv").write_text("\n".join(lines) + "\n")
        given = {f"--{key.replace('_', '-')}": value for key, value in settings.items() if value is not None}
        flags = [flag if value is True else f"{flag}={value}" for flag, value in given.items()]
        code = _native.main(["regretta", name, "rows.csv", "--json", *flags])
        printed = capfd.readouterr()
        assert code in (0, 3), printed.err
        return json.loads(printed.out)

    return run


def check_all(share, check):
    """Runs a share of the cases, and names every seed that fails."""
    count = math.ceil(share * CASES)
    failures = []
    for seed in range(count):
        random = Random(seed)
        read = random.choice([Fraction, lambda value: Fraction(repr(value))])
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                check(random, read)
        except AssertionError as failure:
            failures.append(f"seed {seed}: {str(failure).splitlines()[0]}")
    assert not failures, f"{len(failures)} of {count} cases fail:\n" + "\n".join(failures[:10])


def assert_at_least(name, claim, truth):
    if claim < truth:
        raise AssertionError(f"{name} is {float(truth - claim):.3g} below the true {float(truth):.6g}")


def written(name):
    with open(name, newline="") as file:
        return list(csv.DictReader(file))


def outline(space, read):
    """The set as a polygon; for a disc, the square inside it."""
    low, high, size = map(read, (space.low, space.high, space.size))
    if space.dimension == 1:
        return [[low], [high]]
    if "simplex" in space.kind:
        polygon = [[Fraction(i == j) for j in range(space.dimension)] for i in range(space.dimension)]
        for axis in list(polygon):
            polygon = exact.clip(polygon, axis, -size)
        return polygon
    if space.kind in ("ball", "l1"):
        return [[size, 0], [0, size], [-size, 0], [0, -size]]
    square = [[low, low], [high, low], [high, high], [low, high]]
    return exact.clip(square, list(map(read, space.cut[:2])), -read(space.cut[2])) if space.cut else square


def contains(polygon, point):
    """For a polygon with an area, and a point in its plane. The first two coordinates decide."""
    turns = [
        (b[0] - a[0]) * (point[1] - a[1]) - (b[1] - a[1]) * (point[0] - a[0]) for a, b in exact.edges(polygon)
    ]
    return any(turns) and (min(turns) >= 0 or max(turns) <= 0)


def comparators(space, read, polygon, slope, ideal, is_constrained):
    """Allowed points, among them the best for a loss with this `slope` or with its least at `ideal`."""
    points = list(polygon)
    if ideal is not None:
        points += [exact.nearest_on_edge(ideal, *edge) for edge in exact.edges(polygon)]
        if space.dimension == 3:
            ideal = [entry + (1 - sum(ideal)) / 3 for entry in ideal]
        if space.dimension > 1 and contains(polygon, ideal):
            points.append(ideal)
    if space.kind == "ball" and not is_constrained:
        far = [-(10**99) * entry for entry in slope] if ideal is None else ideal
        points.append(exact.nearest_in_ball(far, [0] * space.dimension, read(space.size)))
    return points


def judge_total(values, read, stated):
    """Whole numbers count at their binary values. The others may hide what reading them can leave."""
    fractions = [read(value) for value in values if value % 1]
    total = sum(fractions) + sum(int(value) for value in values if not value % 1)
    assert stated <= 0 or total > 0, "a false violation"
    assert stated > 0 or total <= sum(map(abs, fractions)) / 2**51, "a hidden violation"


def test_whole_numbers_too_long_for_a_double_count_at_their_binary_values():
    certifier = regretta.Certifier(regretta.Set("box:0:1", 1), constraints=1)
    for value in [9.99999999e19, -1.000000001e20, 2e11]:
        certifier.record([0.0], [0.0], [value], [[0.0]])
    assert certifier.limits()["totals"][0] == -12288


def judge_log(space, read, alpha, log, result):
    """The losses and constraints are the least that the log allows: its tangents, and strong convexity."""
    rounds = [[list(map(read, part)) for part in (x, g, q, *slopes)] for x, g, q, slopes in log]
    alpha = read(alpha)
    polygon = outline(space, read)
    count = len(log[0][2])
    for index in range(count):
        slope = [sum(entries) for entries in zip(*(row[3 + index] for row in rounds), strict=True)]
        polygon = exact.clip(
            polygon, slope, sum(row[2][index] - dot(row[3 + index], row[0]) for row in rounds)
        )
        judge_total([row[2][index] for row in log], read, result["limits"]["totals"][index])
    if not polygon:
        return
    assert not (count and result["limits"]["infeasible"]), "feasible constraints are called infeasible"
    certificate = result["certificate"]
    assert certificate["value"] is not None and certificate["confidence"] == 1, certificate["reason"]

    def regret(u):
        offsets = [minus(row[0], u) for row in rounds]
        return sum(
            dot(row[1], offset) - alpha / 2 * dot(offset, offset)
            for row, offset in zip(rounds, offsets, strict=True)
        )

    slope = [sum(row[1][axis] - alpha * row[0][axis] for row in rounds) for axis in range(space.dimension)]
    ideal = [-entry / (alpha * len(log)) for entry in slope] if alpha else None
    truth = max(map(regret, comparators(space, read, polygon, slope, ideal, count > 0)))
    assert_at_least("the certificate", Fraction(certificate["value"]), truth)
    if count == 0 and min(log[0][0]) >= space.low:
        width = space.high - space.low
        size = sum(math.hypot(*row[1]) + alpha * width for row in rounds) * (width + 1e-4 * abs(space.low))
        assert certificate["value"] <= truth + 1e-8 * size + 1e-200, "the allowance is not small"


def decision_in(space, random):
    corners = outline(space, Fraction)
    point = exact.along(
        random.choice(corners), Fraction(random.choice([0, 0, 1, 3, 5]), 10), random.choice(corners)
    )
    return [float(entry) for entry in point]


def feedback(random, space, rows, count):
    """Gradients, the constraints' gradients, and a rule for the constraints' values at a decision."""
    width = space.dimension
    cells = hostile.table(random, rows, width * (1 + count) + count)
    origin = decision_in(space, random)
    # Constraints that all pass through one point leave no room, or cancel everywhere.
    offsets = random.choice([0, 0, 1])

    def shown(row, decision):
        slopes = [cells[row][width * (1 + index) :][:width] for index in range(count)]
        values = [dot(slope, minus(decision, origin)) for slope in slopes]
        values = [
            float(f"{value + offsets * cells[row][-1 - index]:.12g}") for index, value in enumerate(values)
        ]
        return cells[row][:width], values, slopes

    return shown


def test_no_comparator_refutes_an_audit_or_a_learners_certificate(command):
    def check(random, read):
        space = hostile.space(random)
        rows = random.choice([1, 2, 3, 6, 6, 12])
        count = random.choice([0, 0, 1, 1, 2, 3])
        alpha = random.choice([0.0, 0.0, 1.0, 1e-7, 0.1])
        shown = feedback(random, space, rows, count)
        decisions = [decision_in(space, random) for _ in range(rows)]
        region = regretta.Set(space.description(), space.dimension)
        way = random.choice(["command", "audit", "certifier", "learner"])
        if way in ("command", "audit") and space.kind == "box" and random.random() < 0.3:
            decisions[0][0] = space.low - 5e-7 * (space.high - space.low)
        log = [(decision, *shown(row, decision)) for row, decision in enumerate(decisions)]
        if way == "command":
            axes = range(1, space.dimension + 1)
            limits = [f"q{index + 1}" for index in range(count)]
            header = [f"{name}{axis}" for name in ["x", "g", *(f"{q}_g" for q in limits)] for axis in axes]
            table = [[*x, *g, *(entry for slope in slopes for entry in slope), *q] for x, g, q, slopes in log]
            result = command("audit", header + limits, table, set=space.description(), strong_convexity=alpha)
        elif way == "audit":
            x, g, q, slopes = zip(*log, strict=True)
            limits = {"constraint_values": q, "constraint_gradients": slopes} if count else {}
            result = regretta.audit(x, g, region, strong_convexity=alpha, **limits)
        else:
            if way == "certifier":
                player = regretta.Certifier(region, strong_convexity=alpha, constraints=count)
                for x, g, q, slopes in log:
                    player.record(x, g, *([q, slopes] if count else []))
            else:
                player = (
                    regretta.PrimalDual(region, count, horizon=rows, strong_convexity=alpha)
                    if count
                    else regretta.OGD(region, strong_convexity=alpha)
                )
                for row in range(rows):
                    decision = player.ask().tolist()
                    log[row] = (decision, *shown(row, decision))
                    player.tell(*log[row][1 : 4 if count else 2])
            result = {"certificate": player.certificate(), "limits": player.limits()}
        judge_log(space, read, alpha, log, result)

    check_all(0.7, check)


def rival_mix(periods, cap, max_volatility, max_cvar):
    returns = np.array(periods) - 1
    assets = returns.shape[1]
    has_cash = bool(max_volatility or max_cvar)
    limits = [{"type": "ineq" if has_cash else "eq", "fun": lambda mix: 1 - mix.sum()}]
    if max_cvar is not None:
        limits.append({"type": "ineq", "fun": lambda mix: 1 - float(exact.cvar(-returns @ mix)) / max_cvar})
    if max_volatility is not None:
        limits.append({"type": "ineq", "fun": lambda mix: 1 - np.mean((returns @ mix / max_volatility) ** 2)})
    found = optimize.minimize(
        lambda mix: -np.log1p(np.maximum(returns @ mix, 1e-9 - 1)).sum(),
        np.full(assets, 0 if has_cash else 1 / assets),
        method="SLSQP",
        bounds=[(0, cap)] * assets,
        constraints=limits,
        options={"ftol": 1e-14, "maxiter": 25},
    )
    return np.nan_to_num(found.x).tolist()


def test_no_mix_refutes_a_portfolios_certificate_or_gap(command):
    def check(random, read):
        assets = random.choice([2, 2, 3])
        table = hostile.relatives(random, random.choice([1, 2, 4, 8, 8, 25]), assets)
        settings = {
            "input": "relatives",
            "trust_input": True,
            "learner": random.choice(
                ["blend", "uniform", "buy-and-hold", "eg", "ons", "leader", "ogd", "olmar", "pamr"]
            ),
            "cost_per_side": random.choice([0.0, 0.0, 0.001, 0.3]),
            "max_weight": random.choice([1.0, 1.0, 0.6]),
            "max_volatility": random.choice([None, None, 0.01, 1e-6]),
            "max_cvar": random.choice([None, None, None, 0.02, 1e-6]),
            "max_turnover": random.choice([None, None, None, 0.3]),
        }
        periods = [list(map(read, period)) for period in table]
        if random.random() < 0.3:
            table = np.cumprod([[100.0] * assets, *table], axis=0).tolist()
            periods = [[read(b) / read(a) for a, b in zip(*pair, strict=True)] for pair in pairwise(table)]
            settings["input"] = "prices"
        names = list("abc"[:assets])
        if random.random() < 0.5:
            result = command("portfolio", names, table, decisions="held.csv", **settings)
            held = [[float(row[name]) for name in names] for row in written("held.csv")]
        else:
            result = regretta.portfolio(table, **settings)
            held = result["weights"].tolist()
        paid = exact.wealth(
            [list(map(Fraction, mix)) for mix in held], periods, read(settings["cost_per_side"])
        )
        cap, *limits = (settings[name] for name in ["max_weight", "max_volatility", "max_cvar"])
        found = result["best_fixed"]
        rivals = [
            rival_mix(np.array(periods, float), cap, *limits),
            found["weights"],
            *exact.filled_mixes(assets, cap),
        ]
        limits = [limit and read(limit) for limit in limits]
        mixes = [exact.allowed_mix(mix, periods, read(cap), *limits) for mix in rivals]
        best = max(exact.wealth([mix] * len(periods), periods) for mix in mixes)
        assert_at_least("the certificate", Fraction(result["certificate"]["value"]), exact.log(best / paid))
        assert_at_least("the gap", Fraction(found["gap"]), exact.log(best / Fraction(found["wealth"])))

    check_all(0.15, check)


def rival_policy(lags, demands, max_shortfall):
    """The weights on the past demands."""
    rows = len(demands)
    unit = np.mean(demands) or 1
    features = np.column_stack([np.ones(rows), np.array(lags) / unit])
    limits = np.block([[-features, -np.eye(rows)], [np.zeros(5), np.ones(rows)]])
    found = optimize.linprog(
        [*features.sum(0), *np.zeros(rows)],
        limits,
        [*(-np.array(demands) / unit), max_shortfall * rows],
        bounds=[(-9999, 9999)] * 5 + [(0, None)] * rows,
    )
    return [0] * 4 if found.x is None else found.x[1:5].tolist()


def test_no_policy_refutes_a_provisions_certificate_or_gap_and_no_round_its_sure_limit(command):
    def check(random, read):
        period = random.choice([1, 2, 5])
        lead = random.choice([0, 0, 2])
        warm_up = max(period, lead + 1)
        trace = hostile.demands(random, warm_up + random.choice([1, 3, 10, 30]))
        least = random.choice([None, None, float(np.median(trace))])
        settings = {
            "period": period,
            "max_shortfall": random.choice([0.01, 0.01, 0.3, 1e-9]),
            "max_demand": random.choice([None, max(trace) or 1.0]),
            "learner": random.choice(["paced", "paced", "paper", "primal-dual"]),
            "lead": lead,
            "min_capacity": least,
        }
        if settings["learner"] == "paced":
            settings["max_short_rounds"] = random.choice([None, 0.25])
        if random.random() < 0.5:
            result = command(
                "provision", ["load"], [[value] for value in trace], decisions="d.csv", **settings
            )
            capacities = [Fraction(float(row["capacity"])) for row in written("d.csv")]
        else:
            result = regretta.provision(trace, **settings)
            capacities = list(map(Fraction, result["capacity"].tolist()))
        limit = read(settings["max_shortfall"])
        demands = list(map(read, trace[warm_up:]))
        if settings["max_demand"]:
            assert result["shortfall_guarantee"]["value"] == settings["max_shortfall"] and result["limit_met"]
            served = [
                limit * y - max(0, Fraction(float(y)) - c) for y, c in zip(demands, capacities, strict=True)
            ]
            assert_at_least("the budget", min(accumulate(served)), 0)
            if settings.get("max_short_rounds"):
                counts = [0.25 - (y > c) for y, c in zip(trace[warm_up:], capacities, strict=True)]
                assert_at_least("the budget of short rounds", min(accumulate(counts)), 0)

        def known(row):
            cycles = range(row % period, row - lead, period)
            latest = [trace[max(0, row - lead - lag)] for lag in (1, 2, 3)]
            return [*latest, trace[cycles[-1]] if cycles else latest[0]]

        lags = [known(row) for row in range(warm_up, len(trace))]
        found = result["best_fixed"]
        total = sum(demands)
        for weights in [rival_policy(lags, trace[warm_up:], float(limit)), found["weights"][1:], [0] * 4]:
            weights = [Fraction(min(1e4, max(-1e4, weight))) for weight in weights]
            planned = [dot(weights, list(map(read, row))) for row in lags]
            constant = exact.least_constant(minus(demands, planned), limit * total)
            constant = constant if least is None else max(constant, read(least) - min(planned))
            if abs(constant) * len(demands) <= 10**4 * total:
                cost = sum(planned) + constant * len(demands)
                assert_at_least(
                    "the certificate", Fraction(result["certificate"]["value"]), sum(capacities) - cost
                )
                assert_at_least(
                    "the gap", Fraction(found["gap"]) * total, Fraction(found["cost"]) * total - cost
                )

    check_all(0.15, check)
