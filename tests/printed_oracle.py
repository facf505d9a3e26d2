"""Checks the summaries of `audit` and `allocate` from the files, the flags and the printed words alone.

It builds the comparator that the words name, and tries to beat the printed figure with it. A log's hidden
rewards and true gradients are in columns of their own, which the command is not told of.
"""

import csv
import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import optimize

Columns = dict[str, NDArray[np.str_]]
Array = NDArray[np.float64]
CONFIDENCE = r"with (?:certainty|probability ([\d.]+)%)"


class Claim(NamedTuple):
    kind: str
    holds: bool
    delta: float = 0.0


def table(paths: list[str]) -> Columns:
    rows = []
    for path in paths:
        with open(path, newline="") as file:
            header, *body = csv.reader(file)
        rows += body
    return dict(zip(header, np.array(rows).T, strict=True))


def delta_of(percent: str | None) -> float:
    return 1 - float(percent or 100) / 100


def is_printed(text: str, value: float) -> bool:
    return abs(float(text) - value) <= 1e-4 * abs(value) + 1e-9


def best_mix(totals: list[float], costs: list[float], budget: float) -> float:
    return -optimize.linprog(-np.array(totals), [costs], [budget], [np.ones(len(costs))], [1]).fun


def listed(text: str) -> dict[str, list[str]]:
    """The rows of the summary's last table, by name."""
    (block,) = (block for block in text.split("\n\n") if "mean reward if always taken" in block)
    rows = [re.split(r" {2,}", line) for line in block.splitlines()[1:]]
    return {row[0]: row[1:] for row in rows}


def drawn_claims(
    text: str, earned: Array, rewards: dict[str, Array], best: dict[str, float]
) -> Iterator[Claim]:
    """`rewards` has those of each policy, and `best` the total of each comparator, by its words."""
    words = " ".join(text.split())
    pattern = r"Over (\d+) rounds the [a-z ]+ earned at (most|least) (\S+) a round (less|more) than (.+?), "
    if not (found := re.search(pattern + CONFIDENCE, words)):
        assert "Nothing is certified" in words and "Needs attention" in words, text
        yield Claim("a certificate", False, 0.002)
        return
    rounds, side, figure, direction, comparator, percent = found.groups()
    regret, delta = best[comparator] - earned.sum(), delta_of(percent)
    yield Claim(
        "rounds", int(rounds) == len(earned) and (side, direction) in [("most", "less"), ("least", "more")]
    )
    per_round = float(figure) * (1 if side == "most" else -1)
    total = float(re.search(r"(?:regret|regret is) +at most (\S+)", text)[1])
    yield Claim("regret", regret <= min(per_round * len(earned), total) + 1e-9, delta)
    if trivial := re.search(r"the trivial bound is (\S+)", text):
        yield Claim("trivial bound", regret <= float(trivial[1]) + 1e-9)
    if exact := re.search(r"true regret +(\S+)", text):
        yield Claim("true regret", is_printed(exact[1], regret))
    ends = {name: [float(end) for end in row[1].split(" to ")] for name, row in listed(text).items()}
    inside = [low - 1e-12 <= rewards[name].mean() <= high + 1e-12 for name, (low, high) in ends.items()]
    yield Claim("intervals", all(inside), delta)


def lift_claims(text: str, rewards: dict[str, Array], actions: list[str]) -> Iterator[Claim]:
    """`actions` are those that the log could draw. The lifts and the verdicts are one claim."""
    words = " ".join(text.split())
    if not (terms := re.search(r"hold together, however often you look, " + CONFIDENCE, words)):
        assert "lift of" not in text and "is the best" not in words and "Ruled out" not in words, text
        return
    means, truths, relatives = {name: values.mean() for name, values in rewards.items()}, [], []

    def fits(verdict: str, lift: float) -> bool:
        return {"better": lift > 0, "worse": lift < 0, "undecided": True}[verdict]

    for line in text.split("\n\n")[1].splitlines()[1:]:
        name, verdict, baseline, *figures = re.split(r" {2,}", line.strip())
        if verdict != "withdrawn":
            interval, *rest = figures
            lift, (low, high) = means[name] - means[baseline], map(float, interval.split(" to "))
            truths += [low - 1e-12 <= lift <= high + 1e-12, fits(verdict, lift)]
            if shares := re.fullmatch(r"(\S+)% to (\S+)%", rest[0] if rest else ""):
                relatives.append(float(shares[1]) <= 100 * lift / abs(means[baseline]) <= float(shares[2]))
    lead = r'"(.+?)" (?:is (better|worse) than|against) "(.+?)"(?: is undecided)?: over (\d+) rounds '
    if found := re.match(lead + r"it earned (\S+) to (\S+) a round (more|less)", words):
        name, verdict, baseline, rounds, low, high, direction = found.groups()
        lift = means[name] - means[baseline]
        size = lift if direction == "more" else -lift
        truths += [float(low) - 1e-12 <= size <= float(high) + 1e-12, fits(verdict or "undecided", lift)]
        yield Claim("rounds of the lift", int(rounds) == len(rewards[name]))
    if winner := re.search(r'show that "(.+?)" is the best', words):
        truths += [means[winner[1]] > means[name] for name in actions if name != winner[1]]
    if losers := re.search(r"Ruled out as the best action: (.+?)\. ", words):
        truths += [means[name] < max(map(means.get, actions)) for name in re.findall(r'"(.+?)"', losers[1])]
    yield Claim("lifts", all(truths), delta_of(terms[1]))
    yield Claim("relative lifts", all(relatives), 2 * delta_of(terms[1]))


def log_claims(paths: list[str], flags: dict[str, str], text: str) -> Iterator[Claim]:
    columns = table(paths)
    truth = {name[5:]: cells.astype(float) for name, cells in columns.items() if name.startswith("true_")}

    def following(column: str) -> Array:
        return sum(np.where(columns[column] == action, truth[action], 0) for action in truth)

    policies = {name: following(name) for name in filter(None, [flags.get("--policy")])}
    if name := flags.get("--target-probability"):
        policies[name] = sum(columns[f"{name}_{action}"].astype(float) * truth[action] for action in truth)

    def most(*groups: list[str]) -> float:
        return max(((truth | policies)[name].sum() for group in groups for name in group), default=np.nan)

    drawn, fixed = list(set(columns["shown"])), list(filter(None, flags.get("--actions", "").split(",")))
    best = {
        "the best fixed action": most(fixed or list(truth)),
        "the best fixed action of those drawn by the end of these rounds": most(drawn),
        "the policy": most(list(policies)),
        "the best of the policies": most(list(policies)),
        "the best of the policies and of the actions drawn by the end of these rounds": most(
            list(policies), drawn
        ),
        "the best of the policies and of the fixed actions": most(list(policies), fixed or list(truth)),
    }
    earned, is_known = following("shown"), columns["won"] != ""
    yield from drawn_claims(text, earned, truth | policies, best)
    mix = flags.get("--target-probability")
    leaves_the_log = mix and any(
        columns[f"{mix}_{name}"].astype(float).any() for name in truth.keys() - drawn
    )
    if not (leaves_the_log and "takes only actions that the log can draw" in " ".join(text.split())):
        yield from lift_claims(text, truth | policies, fixed or drawn)
    mean = re.search(r"mean reward  +([^\s,]+)(.*)", text)
    if mean[1] != "unknown":
        yield Claim("mean", is_printed(mean[1], earned[is_known].mean()) and is_known.all() == (not mean[2]))


def allocate_claims(paths: list[str], flags: dict[str, str], text: str) -> Iterator[Claim]:
    columns, actions = table(paths), table([flags["--decisions"]])["action"]
    if label := flags.get("--label"):
        names = flags["--actions"].split(",") if "--actions" in flags else set(columns[label])
        rewards = {name: 1.0 * (columns[label] == name) for name in names}
    else:
        rewards = {name: columns[name].astype(float) for name in flags["--rewards"].split(",")}
    earned = sum(np.where(actions == name, rewards[name], 0) for name in rewards)
    totals = [values.sum() for values in rewards.values()]
    best = dict.fromkeys(
        ["the best fixed action", "the best fixed action of those known by the end of these rounds"],
        max(totals),
    )
    words = " ".join(text.split())
    if "--costs" in flags:
        costs = {
            name: float(cost) for name, cost in (entry.split("=") for entry in flags["--costs"].split(","))
        }
        spent, budget = np.array([costs[name] for name in actions]), float(flags.get("--budget", np.inf))
        if "--budget" in flags:
            mix = best_mix(totals, [costs[name] for name in rewards], budget)
            best["the best fixed mix of actions within the budget"] = mix
            is_kept = (spent.cumsum() <= budget * np.arange(1, len(spent) + 1) + 1e-9).all()
            yield Claim("budget", is_kept and "certain limit" in words)
        if "--max-gap" in flags:
            groups = columns[flags["--group"]]
            excess = np.ptp([spent[groups == group].mean() for group in set(groups)]) - float(
                flags["--max-gap"]
            )
            yield Claim("gap", abs(excess) < 1e-9 or (excess > 0) == ("groups is NOT MET" in words))
    yield from drawn_claims(text, earned, rewards, best)
    first, last, mean = re.search(r"In rounds (\d+) to (\d+) the mean reward was (\S+)\.", words).groups()
    yield Claim("mean", is_printed(mean, earned[int(first) - 1 : int(last)].mean()))
    yield Claim(
        "true means", all(is_printed(row[2], rewards[name].mean()) for name, row in listed(text).items())
    )


def gradient_claims(paths: list[str], flags: dict[str, str], text: str) -> Iterator[Claim]:
    """The losses are the flattest that fit the true gradients, and so the hardest to certify."""
    columns, words = table(paths), " ".join(text.split())

    def matrix(prefix: str) -> Array:
        return np.array(
            [cells for name, cells in columns.items() if re.fullmatch(rf"{prefix}\d", name)], float
        ).T

    x, slopes, curvature = matrix("x"), matrix("true"), float(flags.get("--strong-convexity", 0))
    if "q1" in columns:
        total = columns["q1"].astype(float).sum()
        yield Claim("constraints", abs(total) < 1e-9 or (total > 0) == ("NOT MET" in words))
    pattern = (
        rf"Over (\d+) rounds the logged decisions cost at most (\S+) a round more than (.+?), {CONFIDENCE}"
    )
    found = re.search(pattern, words)
    kind, *sizes = flags["--set"].split(":")
    ends = {"ball": (-1, 1), "box": (-1, 1), "simplex": (0, 1)}[kind]
    assert sizes == {"ball": ["1"], "box": ["-1", "1"], "simplex": []}[kind]
    limits = [{"type": "ineq", "fun": lambda u: 1 - u @ u}] * (kind == "ball")
    limits += [{"type": "eq", "fun": lambda u: u.sum() - 1}] * (kind == "simplex")

    def least(function, limits) -> float:
        """The least value that a solver finds at a point that keeps the limits."""
        point = optimize.minimize(
            function, x.mean(0), bounds=[ends] * x.shape[1], constraints=limits, tol=1e-12
        ).x
        kept = [
            limit["fun"](point) > -1e-9 and (limit["type"] != "eq" or limit["fun"](point) < 1e-9)
            for limit in limits
        ]
        return function(point) if all(kept) else np.inf

    def constraint(u: Array) -> float:
        return (columns["q1"].astype(float) + ((u - x) * matrix("q1_g")).sum(1)).mean()

    if not found:
        yield Claim("infeasible", "infeasible" in words and least(constraint, limits) > 0)
        return
    rounds, figure, comparator, percent = found.groups()
    subject, _, condition = comparator.partition(" that ")
    assert subject in ["the best fixed decision in hindsight", "any one decision fixed before the run"], text
    assert condition in ["", "meets each constraint in total"], text
    limits += [{"type": "ineq", "fun": lambda u: -constraint(u)}] * bool(condition)
    advantage = -least(lambda u: ((u - x) * (slopes + curvature / 2 * (u - x))).sum(1).mean(), limits)
    yield Claim("rounds", int(rounds) == len(x))
    yield Claim("regret", advantage <= float(figure) + 1e-7, delta_of(percent))
