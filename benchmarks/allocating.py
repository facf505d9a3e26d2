"""Generated worlds for `allocate`, and what it earns in them.

`python benchmarks/allocating.py [WORLD ..] [--seeds N] [--labelled FILE ..]` prints the figures of
docs/results/allocate.md. It needs only the package and pandas.
"""

import argparse
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import regretta

Array = Any


def sigmoid(log_odds: Array) -> Array:
    return 1 / (1 + np.exp(-log_odds))


def table(context: Array, **outcomes: Array) -> pd.DataFrame:
    """Each outcome has a column for each action, and its keyword is their prefix."""
    columns = {f"x{index}": column for index, column in enumerate(context.T)}
    for prefix, values in outcomes.items():
        columns |= {f"{prefix}{action}": column for action, column in enumerate(values.T)}
    return pd.DataFrame(columns)


def play(context: Array, rewards: Array, seed: int, extra: Any = None, **flags: Any) -> tuple[Any, Array]:
    """The result, and the number of each round's action."""
    names = [f"a{action}" for action in range(rewards.shape[1])]
    frame = table(context, a=rewards, **(extra or {}))
    result = regretta.allocate(frame, rewards=names, seed=seed, **flags)
    return result, pd.Index(names).get_indexer(result.action)


def share(means: Array, drawn: Array, first: int = 0) -> float:
    """Of the gain from uniform draws to the oracle, in expected rewards."""
    means, drawn = means[first:], drawn[first:]
    earned = means[np.arange(len(drawn)), drawn].mean()
    return float((earned - means.mean()) / (means.max(1).mean() - means.mean()))


def own_terms(random: Any, context: Array, actions: int = 5) -> Array:
    return random.normal(0, 0.15, actions) + context @ random.normal(0, 0.12, (context.shape[1], actions))


def traffic(seed: int, rounds: int) -> tuple[Any, Array, Array]:
    """Eight normal features, and the log-odds that all the actions share."""
    random = np.random.default_rng(seed)
    context = random.normal(size=(rounds, 8))
    return random, context, -4.1 + context @ random.normal(0, 0.25, (8, 1))


def converting(random: Any, chances: Array) -> Array:
    return 1 * (random.random(chances.shape) < chances)


def conversions(seed: int, rounds: int = 100_000, top: float | None = None, swing: float = 0) -> float:
    """With `top`, each conversion is worth a lognormal sum, and that is the stated end of the range."""
    random, context, common = traffic(seed, rounds)
    common = common + swing * np.sin(np.arange(rounds) / 1500)[:, None]
    chances = sigmoid(common + own_terms(random, context))
    rewards = converting(random, chances)
    if top:
        rewards = rewards * random.lognormal(3.5, 1, rewards.shape).clip(max=2000)
    return share(chances, play(context, rewards, seed, reward_range=(0, top or 1))[1])


def drift(seed: int, rounds: int = 100_000) -> float:
    """The actions' terms are drawn anew halfway. The second half counts."""
    random, context, common = traffic(seed, rounds)
    chances = sigmoid(common + np.vstack([own_terms(random, half) for half in np.split(context, 2)]))
    return share(chances, play(context, converting(random, chances), seed)[1], rounds // 2)


def items(seed: int, rounds: int = 40_000, described: bool = True) -> float:
    """Fifty items, whose offsets and slopes are linear in four features."""
    random, context, common = traffic(seed, rounds)
    features = random.normal(size=(50, 4))
    chances = sigmoid(common + 0.7 * own_terms(random, context, 4) @ features.T)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "items.csv"
        table(features).assign(action=[f"a{item}" for item in range(50)]).to_csv(path, index=False)
        flags = {"action_features": path} if described else {}
        return share(chances, play(context, converting(random, chances), seed, **flags)[1])


def amounts(seed: int, rounds: int = 100_000) -> float:
    """The action and the context move the size of an order too."""
    random, context, common = traffic(seed, rounds)
    chances, sizes = sigmoid(common + own_terms(random, context)), np.exp(own_terms(random, context))
    rewards = converting(random, chances) * (sizes * random.lognormal(3.5, 1, sizes.shape)).clip(max=5000)
    return share(chances * sizes, play(context, rewards, seed, reward_range=(0, 5000))[1])


def smooth(seed: int, rounds: int = 5000) -> float:
    """Normal rewards near 1,000, in a range that is far too wide."""
    random, context, common = traffic(seed, rounds)
    means = 1000 + 7 * (common + own_terms(random, context))
    return share(means, play(context, random.normal(means, 7), seed, reward_range=(0, 1e6))[1])


def broken(seed: int, rounds: int = 25_000) -> float:
    """Rates of 0.1 and 0.05, until the first falls to 0. The mean reward after that, over 0.05."""
    chances, first = np.tile([0.1, 0.05], (rounds, 1)), rounds * 3 // 5
    chances[first:, 0] = 0
    rewards = converting(np.random.default_rng(seed), chances)
    return float(play(np.empty((rounds, 0)), rewards, seed)[1][first:].mean())


def evenings(seed: int, rounds: int = 9600) -> float:
    """A budget for one round in four, which pay 0.6 in the evening and else 0.1. The reward, over 0.15."""
    hours = np.arange(rounds) % 400 * 24 // 400
    chances = np.column_stack([np.where(hours >= 18, 0.6, 0.1), np.zeros(rounds)])
    rewards = converting(np.random.default_rng(seed), chances)
    flags = {"costs": {"a0": 1, "a1": 0}, "budget": 0.25, "categorical": ["x0"]}
    return float(chances[np.arange(rounds), play(hours[:, None], rewards, seed, **flags)[1]].mean() / 0.15)


def vouchers(seed: int, rounds: int = 12_000) -> float:
    """A budget that just covers the new visitors, on whom alone a voucher works, and rewards that come 200
    rounds late. The share of those visitors who get one."""
    random = np.random.default_rng(seed)
    is_new = random.random(rounds) < 0.3
    rewards = converting(random, np.column_stack([np.full(rounds, 0.08), np.where(is_new, 0.3, 0.08)]))
    rewards = rewards * random.lognormal(3.5, 0.5, rewards.shape)
    flags = {"costs": {"a0": 0, "a1": 1}, "budget": 1 / 3, "cap": 60, "delay": 200}
    return float(play(1 * is_new[:, None], rewards, seed, **flags)[1][is_new].mean())


def holdout(seed: int, rounds: int = 100_000, rate: float = 0.02) -> float:
    """Whether a holdout of 20% shows a lift over an action whose rate is a quarter below another's."""
    rewards = converting(np.random.default_rng(seed), np.tile([rate, 1.25 * rate], (rounds, 1)))
    result = play(np.empty((rounds, 0)), rewards, seed, baseline="a0", holdout=0.2)[0]
    return float(result.lifts[0].verdict == "better")


def limited(seed: int, rounds: int = 30_000) -> tuple[float, float]:
    """Three doses, which cure more and harm more. Whether harm stays within 2.5%, and the share of the gain
    over the least dose that the best policy under that limit has."""
    random, doses = np.random.default_rng(seed), np.arange(3)
    context = random.normal(size=(rounds, 4))
    cures = sigmoid(-2 + context @ random.normal(0, 0.25, (4, 1)) + doses * (0.4 + 0.3 * context[:, :1]))
    harms = sigmoid(-4.5 + 0.8 * doses + 0.5 * context[:, 1:2])
    seen = {"harm_a": converting(random, harms)}
    result, drawn = play(context, converting(random, cures), seed, seen, limit={"harm": 0.025})
    best = min((cures - price * (harms - 0.025)).max(1).mean() for price in np.geomspace(0.1, 100, 60))
    gain = (cures[np.arange(rounds), drawn].mean() - cures[:, 0].mean()) / (best - cures[:, 0].mean())
    return float(result.limit_met), float(gain)


def labelled(path: Path, seed: int) -> tuple[float, float]:
    """The mean reward and the certificate on a shuffle of a file with the column `label`."""
    result = regretta.allocate(pd.read_csv(path).sample(frac=1, random_state=seed), label="label", seed=seed)
    return result.mean_reward, result.certificate.value or 0.0


WORLDS: dict[str, Callable[[int], Any]] = {
    "conversions": conversions,
    "revenue": partial(conversions, top=2000),
    "revenue-wide": partial(conversions, top=20_000),
    "drift": drift,
    "items": items,
    "items-bare": partial(items, described=False),
    "swing": partial(conversions, swing=0.6),
    "amounts": amounts,
    "smooth": smooth,
    "broken": broken,
    "evenings": evenings,
    "vouchers": vouchers,
    "holdout": holdout,
    "holdout-5": partial(holdout, rate=0.05),
    "limited": limited,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("worlds", nargs="*", metavar="WORLD", help=", ".join(WORLDS))
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--labelled", nargs="+", type=Path, default=[], metavar="FILE")
    given = parser.parse_args()
    chosen = {name: WORLDS[name] for name in given.worlds or ([] if given.labelled else WORLDS)}
    for name, world in (chosen | {path.stem: partial(labelled, path) for path in given.labelled}).items():
        figures = np.array([np.atleast_1d(world(seed)) for seed in range(given.seeds)])
        errors = figures.std(0) / np.sqrt(max(given.seeds - 1, 1))
        print(
            name, *(f"{mean:.4g} ± {error:.2g}" for mean, error in zip(figures.mean(0), errors, strict=True))
        )
