"""Oracles for `portfolio`, `provision` and `combine` that see only what a user sees.

Each takes the input table, the output CSV and the printed result. It builds the comparator that the words
name, and tries to beat it. Words that it does not know fail, so they cannot change unnoticed.
"""

import re
from itertools import pairwise

import numpy as np
from scipy import optimize

NUMBER = r"-?[\d.]+(?:e-?\d+)?"


def check(words, claim, truth, scale=1.0):
    assert claim >= truth - 1e-7 * scale, f"{words}: {claim} is claimed, and {truth} is found"


def stretches(result):
    """The rounds of the whole life, of this run and of each window, each with its report."""
    parts = [
        (slice(part["first_round"] - 1, part["last_round"]), part)
        for part in [result["this_run"], *result["windows"]]
        if part["rounds"]
    ]
    return [(slice(None), result), *parts]


def printed_bound(text):
    return float(re.search(rf"the regret is at most ({NUMBER}) with certainty", text)[1])


MIX = re.compile(
    r"the best constant mix in hindsight(?P<listed> of the \d+ assets that were listed)?"
    rf"(, with no weight above (?P<cap>{NUMBER}))?(?P<cash>, with cash)?"
    rf"(, and with volatility at most (?P<volatility>{NUMBER}))?(, and with CVaR at most (?P<cvar>{NUMBER}))?"
    r"; it pays no costs(, it keeps no limit on (drawdown|turnover))*"
    r"(, and it trades an asset without a price at its last one, or as cash before its first)?"
)


def best_log_wealth(words, returns, is_listed, random):
    """By the cross-entropy method. Each mix is scaled into the limits, so all that it tries are allowed."""
    named = MIX.fullmatch(words)
    assert named, words
    returns = returns[:, is_listed] if named["listed"] else returns
    cap, volatility, cvar = (float(named[key] or np.inf) for key in ["cap", "volatility", "cvar"])
    count = returns.shape[1]
    tail = np.clip(0.05 * len(returns) - np.arange(len(returns)), 0, 1) / (0.05 * len(returns))
    centre, spread, best = np.full(count, 1 / count), 1.0, -np.inf
    for _ in range(10):
        mixes = np.vstack([centre, np.eye(count), centre + spread * random.normal(size=(60, count))]).clip(
            1e-12
        )
        total = mixes.sum(1, keepdims=True)
        mixes = np.minimum(mixes / (np.maximum(total, 1) if named["cash"] else total), cap)
        if not named["cash"] and cap < 1:
            room = cap - mixes + 1e-300
            mixes += room * np.minimum(1, (1 - mixes.sum(1)) / room.sum(1))[:, None]
        gains = mixes @ returns.T
        excess = np.maximum(np.sqrt((gains**2).mean(1)) / volatility, -np.sort(gains) @ tail / cvar).clip(1)
        wealths = np.log1p(gains / excess[:, None]).sum(1)
        centre, spread, best = (
            (mixes / excess[:, None])[wealths.argmax()],
            spread / 2,
            max(best, wealths.max()),
        )
    return best


def judge_portfolio(prices, held, result, text, random):
    """`prices` has a column for each asset, and `held` is the file of decisions."""
    prices = prices[result["assets"]].dropna(how="all")
    returns = prices.ffill().pct_change().fillna(0).to_numpy()[1:]
    is_priced, weights = prices.notna().to_numpy(), held[result["assets"]].to_numpy()
    growth = 1 + (weights * returns).sum(1)
    drifted = weights * (1 + returns) / growth[:, None]
    trades = np.abs(weights - np.vstack([0 * weights[0], drifted[:-1]])).sum(1)
    paid = np.log(growth * (1 - result["settings"]["cost_per_side"] * trades))

    # What was held when an asset lost its price takes the move when that price returns.
    for asset in range(weights.shape[1]):
        priced = np.flatnonzero(is_priced[:, asset])
        for last, back in pairwise(priced):
            if back > last + 1 and returns[back - 1, asset] and not result["settings"]["cost_per_side"]:
                kept = weights[last, asset] * np.exp(-paid[last : back - 1].sum())
                free = 1 - weights[back - 1, ~is_priced[back - 1]].sum()
                assert free < 1e-9 or np.isclose(weights[back - 1, asset], kept, atol=1e-9), "a move is lost"
    for rounds, report in stretches(result):
        assert np.isclose(report["log_wealth"], paid[rounds].sum(), atol=1e-9), (
            "the wealth is not that of the weights"
        )
        certificate = report["certificate"]
        if certificate["value"] is not None:
            known = is_priced[: (rounds.stop or len(returns))].any(0)
            is_listed = (is_priced[:-1] | (returns != 0))[rounds].any(0)
            best = best_log_wealth(
                certificate["comparator"], returns[rounds][:, known], is_listed[known], random
            )
            check(certificate["comparator"], certificate["value"], best - paid[rounds].sum())
            if report is result:
                assert certificate["comparator"] in text
                check("the summary", printed_bound(text), best - paid.sum())
                if result["regret"] is not None:
                    check("the regret", result["regret"] + result["best_fixed"]["gap"], best - paid.sum())
    wealth = np.exp(np.cumsum([0, *paid]))
    used = {
        "turnover": trades.mean(),
        "volatility": np.sqrt(np.mean((growth - 1) ** 2)),
        "drawdown": np.max(1 - wealth / np.maximum.accumulate(wealth)),
    }
    for limit in result["limits"]:
        if limit["met"] and limit["name"] in used:
            check(limit["name"], limit["allowed"], used[limit["name"]])


POLICY = re.compile(
    r"(for each service, )?the cheapest fixed weighting of 1, the last three known demands and the last "
    r"one at the same place in the shortest cycle(?P<lead>, as known the lead time before,)? that (keeps "
    r"the limit on the shortfall over all these rounds|(?P<as_served>leaves no more demand unserved than "
    r"these capacities did)), with weights up to 10000 in units of the mean demand"
)


def past_demands(demands, round, lead, period):
    known = [index for index in range(round - lead) if not np.isnan(demands[index])]
    latest = [demands[known[max(-lag, -len(known))]] for lag in (1, 2, 3)]
    alike = [demands[index] for index in known if (round - index) % period == 0]
    return [*latest, alike[-1] if alike else latest[0]]


def least_capacity(lags, demands, shortfall, least, greatest):
    """The total capacity of the cheapest policy, or infinity if none is found."""
    rounds, unit = len(demands), demands.mean() or 1
    features, blank = np.column_stack([np.ones(rounds), lags / unit]), np.zeros((rounds, rounds))
    rows = [np.hstack([-features, -np.eye(rounds)]), [[0] * 5 + [1] * rounds]]
    limits = [-demands / unit, [shortfall * demands.sum() / unit]]
    for side, bound in [(-1, least), (1, greatest)]:
        if bound is not None:
            rows.append(np.hstack([side * features, blank]))
            limits.append(np.full(rounds, side * bound / unit))
    ranges = [(-1e4, 1e4)] * 5 + [(0, None)] * rounds
    found = optimize.linprog(
        [*features.sum(0), *[0] * rounds], np.vstack(rows), np.concatenate(limits), bounds=ranges
    )
    return found.fun * unit if found.success else np.inf


def judge_provision(demands, served, result, text, random):
    """`demands` has a row for each time and a column for each service. `served` is the output CSV."""
    settings = result["settings"]
    names = served.service.to_numpy() if settings["by"] else np.full(len(served), demands.columns[0])
    places = demands.index.get_indexer(served.time)
    traces = {name: demands[name].to_numpy() for name in demands}
    asked, capacity = (
        np.array([traces[name][place] for name, place in zip(names, places, strict=True)]),
        served.capacity.to_numpy(),
    )
    unserved = (asked - capacity).clip(0)
    whole, *parts = stretches(result)
    for rounds, report in [whole, parts[random.integers(len(parts))]]:
        total = asked[rounds].sum() or np.inf
        found = [
            capacity[rounds].sum() / total,
            unserved[rounds].sum() / total,
            (unserved[rounds] > 0).mean(),
        ]
        assert np.allclose([report[key] for key in ["cost", "shortfall", "short_rounds"]], found), (
            "the figures are not those of the capacities"
        )
        certificate = report["certificate"]
        if certificate["value"] is None:
            continue
        named = POLICY.fullmatch(certificate["comparator"])
        assert named, certificate["comparator"]
        notes = " ".join(assumption["statement"] for assumption in certificate["assumptions"])
        regret = 0
        for name in set(names[rounds]):
            own = np.arange(len(served))[rounds][names[rounds] == name]
            lead = settings["lead"] if named["lead"] else 0
            lags = np.array(
                [past_demands(traces[name], place, lead, settings["period"]) for place in places[own]]
            )
            missed = unserved[own].sum() / (asked[own].sum() or 1)
            shortfall = missed if named["as_served"] else settings["max_shortfall"]
            least = settings["min_capacity"] if "keeps the least capacity" in notes else None
            greatest = (
                settings["max_capacity"]
                if "keeps the greatest capacity" in notes and missed <= shortfall
                else None
            )
            regret += capacity[own].sum() - least_capacity(lags, asked[own], shortfall, least, greatest)
        # The oracle's own solver keeps its limits to about 1e-7, which weights of 10,000 magnify.
        scale = 100 * (asked[rounds].sum() + capacity[rounds].sum())
        check(certificate["comparator"], certificate["value"], regret, scale)
        if report is result:
            assert certificate["comparator"] in text
            check("the summary", printed_bound(text), regret, scale)
            if result["regret"] is not None:
                check(
                    "the regret", result["regret"] + result["best_fixed"]["gap"] * asked.sum(), regret, scale
                )
    for name in set(names):
        own = names == name
        if result["shortfall_guarantee"]["value"] is not None:
            check(
                "the sure limit", np.cumsum(settings["max_shortfall"] * asked[own] - unserved[own]).min(), 0
            )
        if result["limit_met"]:
            recent = slice(-(settings["limit_window"] or len(served)), None)
            check(
                "the shortfall",
                (settings["max_shortfall"] or 1) * asked[own][recent].sum(),
                unserved[own][recent].sum(),
            )
            check("the short rounds", settings["max_short_rounds"] or 1, (unserved[own][recent] > 0).mean())


FORECASTS = (
    r"the forecast as given|the best fixed convex mix of the forecasts"
    r"(?: \(an absent one counts as the mean of the others\))?"
)


def least_loss(words, errors, loss, level):
    assert re.fullmatch(FORECASTS, words), words
    errors = errors[:, ~np.isnan(errors).all(0)]
    assert "absent" in words or not np.isnan(errors).any(), (
        "the words do not say what an absent forecast counts as"
    )
    errors = np.where(np.isnan(errors), np.nanmean(errors, 1, keepdims=True), errors)
    rounds, count = errors.shape
    scaled = errors / (np.abs(errors).mean(0).min() or 1)
    if level is None:
        weights = optimize.nnls(np.vstack([scaled, np.ones(count)]), [*np.zeros(rounds), 1], maxiter=1000)[0]
    else:
        # The dual programme is the smaller one.
        rows = np.column_stack([-scaled.T, np.ones(count)])
        ranges = [(-level, 1 - level)] * rounds + [(None, None)]
        weights = -optimize.linprog(
            [*np.zeros(rounds), -1], rows, np.zeros(count), bounds=ranges
        ).ineqlin.marginals
    return loss(errors @ (weights.clip(0) / weights.clip(0).sum())).sum()


def judge_combine(rows, written, result, text, random):
    """`rows` has the target `y` and the forecasts, and `written` is the file of predictions."""
    rows = rows[rows.y.notna() & rows.drop(columns="y").notna().any(axis=1)]
    errors, targets = rows.drop(columns="y").sub(rows.y, axis=0).to_numpy(), rows.y.to_numpy()
    text = " ".join(text.split())
    name = re.search(r"the (RMSE|absolute error|quantile loss) was", text)[1].replace("RMSE", "squared error")
    level = {"squared error": None, "absolute error": 0.5, "quantile loss": result["settings"]["quantile"]}[
        name
    ]

    def loss(error):
        return error**2 if level is None else (1 + (name == "absolute error")) * ((error > 0) - level) * error

    paid = loss(written.prediction.to_numpy() - targets)
    whole, *parts = stretches(result)
    for rounds, report in [whole, parts[random.integers(len(parts))]]:
        assert np.isclose(report["mean_loss"], paid[rounds].mean()), "the loss is not that of the predictions"
        certificate = report["certificate"]
        if certificate["value"] is not None:
            regret = paid[rounds].sum() - least_loss(certificate["comparator"], errors[rounds], loss, level)
            check(certificate["comparator"], certificate["value"], regret, paid[rounds].sum() + abs(regret))
            assert certificate["value"] <= regret + 1e-4 * (paid[rounds].sum() + abs(regret)) + 1e-6, (
                "it is loose"
            )
    beat = re.search(rf"Over all (\d+) rounds it beat (.*) by at least ({NUMBER}) (?:a row|of RMSE)", text)
    saved = re.search(
        rf"Over all (\d+) rounds (.*) would have saved at most ({NUMBER}) (?:a row|of RMSE), or (\d+)%", text
    )
    if said := beat or saved:
        told = np.sqrt if name == "squared error" else float
        own = told(paid.mean())
        regret = own - told(max(0, least_loss(said[2], errors, loss, level)) / int(said[1]))
        check(said[0], float(said[3]) * (-1 if beat else 1), regret, own + abs(regret))
        check(said[0], 0 if beat else int(said[4]) / 100 * own, regret, own + abs(regret))
    if result["interval"]:
        misses = np.mean((targets < written.lower) | (targets > written.upper))
        assert f"held {100 * (1 - misses):.1f}% of the targets" in text
        check("the misses", float(re.search(rf"at most ({NUMBER})% on any data", text)[1]) / 100, misses)
