"""`regretta portfolio`."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from conftest import call, market, read, refusal, run, write
from scipy import optimize

ASSETS = ["oil", "gold", "wheat"]


def relatives(prices):
    values = prices.drop(columns="date").to_numpy()
    return values[1:] / values[:-1]


def by_the_book(learner, periods):
    """The weights of EG and of ONS, as their papers give them."""
    weights, curvature, pull = [np.ones(3) / 3], np.eye(3), np.zeros(3)
    for period in periods[:-1]:
        gradient = period / (weights[-1] @ period)
        if learner == "eg":
            grown = weights[-1] * np.exp(0.05 * gradient)
            weights.append(grown / grown.sum())
            continue
        curvature, pull = curvature + np.outer(gradient, gradient), pull + 2 * gradient
        root = np.linalg.cholesky(curvature).T
        aim = root @ np.linalg.solve(curvature, pull) / 8
        weights.append(optimize.nnls(np.vstack([root, [1e7] * 3]), [*aim, 1e7])[0])
    return np.array(weights)


@pytest.mark.parametrize("learner", ["eg", "ons"])
def test_the_classic_strategies_follow_their_papers(learner):
    prices = market(200)
    result = run("portfolio", write("prices.csv", prices), "--learner", learner, "--decisions", "d.csv")
    held = read("d.csv")[["oil", "gold", "wheat"]].to_numpy()
    assert held == pytest.approx(by_the_book(learner, relatives(prices)), abs=1e-6)
    assert result["wealth"] == pytest.approx((held * relatives(prices)).sum(1).prod())
    assert (
        result["regret"] <= result["certificate"]["value"] <= result["regret"] + 0.1 * abs(result["regret"])
    )


def test_the_cap_holds_every_day_and_the_volatility_limit_in_the_long_run():
    flags = ["--max-weight", 0.4, "--max-volatility", 0.008, "--decisions", "d.csv"]
    result = run("portfolio", write("prices.csv", market(3000)), *flags)
    held = read("d.csv")
    assert held[["oil", "gold", "wheat"]].max().max() <= 0.4 and held.cash.min() >= 0
    assert 0.95 * 0.008 < result["volatility"] <= 0.008 and result["limit_met"]
    assert result["best_fixed"]["with_costs"]["volatility"] <= 0.008 * (1 + 1e-9)


def test_a_market_that_is_mixed_up_is_refused():
    prices = market(50)
    assert "newest first" in refusal("portfolio", write("m.csv", prices[::-1]))
    assert "--input relatives" in refusal("portfolio", write("m.csv", pd.DataFrame(relatives(prices))))
    assert "--input prices" in refusal("portfolio", write("m.csv", prices), "--input", "relatives")
    for cell in ["0", "-1"]:
        assert "line 3, column 2" in refusal("portfolio", write("m.csv", f"a,b\n1,1\n2,{cell}\n3,1\n"))


def test_the_check_of_the_kind_of_input_can_be_turned_off():
    rows = write("m.csv", pd.DataFrame(relatives(market(50))))
    assert "--trust-input" in refusal("portfolio", rows)
    assert run("portfolio", rows, "--trust-input")["rounds"] == 48


def test_one_tickers_quotes_are_refused_and_a_bad_tick_is_named():
    prices = market(50)
    quotes = prices.set_axis(["Date", "Open", "Close", "Volume"], axis=1)
    assert "quotes of one asset" in refusal("portfolio", write("m.csv", quotes))
    prices.loc[20, "gold"] *= 100
    assert 'line 22, column 3 ("gold")' in call("portfolio", write("m.csv", prices)).stderr


def test_later_rows_move_no_earlier_decision():
    prices = market(80)
    run("portfolio", write("m.csv", prices[:60]), "--decisions", "short.csv")
    prices.loc[59:, "wheat"] *= 3
    run("portfolio", write("m.csv", prices), "--decisions", "long.csv")
    assert read("long.csv")[ASSETS][:59].equals(read("short.csv")[ASSETS])


def onto_simplex(point):
    ranked = np.sort(point)[::-1]
    return np.maximum(point - np.max((ranked.cumsum() - 1) / np.arange(1, len(point) + 1)), 0)


@pytest.mark.parametrize("learner", ["olmar", "pamr"])
def test_each_step_of_mean_reversion_follows_its_paper(learner):
    prices = market(60)
    run("portfolio", write("m.csv", prices), "--learner", learner, "--decisions", "d.csv")
    held, quotes = read("d.csv")[ASSETS].to_numpy(), prices[ASSETS].to_numpy()
    for day in range(6, 59):
        if learner == "olmar":
            signal = quotes[day - 4 : day + 1].mean(0) / quotes[day]
            step = max(0, 10 - held[day - 1] @ signal)
        else:
            signal = quotes[day] / quotes[day - 1]
            step = min(0, 0.5 - held[day - 1] @ signal)
        centred = signal - signal.mean()
        step = np.clip(step / (centred @ centred), -1e5, None)
        assert held[day] == pytest.approx(onto_simplex(held[day - 1] + step * centred), abs=1e-7)


@pytest.mark.parametrize("seed", range(4))
def test_the_default_ends_with_its_share_of_each_part(seed):
    rows = write("m.csv", market(300, seed))
    result = run("portfolio", rows, "--learner", "blend,uniform,leader,ons", "--report", "r.html")
    blend, *parts = (learner["wealth"] for learner in result["learners"])
    assert blend == pytest.approx(np.dot(parts, [0.5, 0.25, 0.25]))
    assert parts[2] == run("portfolio", rows, "--learner", "ons")["wealth"]
    assert all(name in Path("r.html").read_text() for name in ["leader", "ons", "Sharpe"])


def books(held, periods, cost=0.0, start=(0, 0, 0)):
    """Each period's trade, and its return after costs."""
    growth = 1 + (held * (periods - 1)).sum(1)
    trades = np.abs(held - np.vstack([start, (held * periods / growth[:, None])[:-1]])).sum(1)
    return trades, growth * (1 - cost * trades) - 1


def test_annual_figures_need_dates():
    prices = market(400)
    result = run("portfolio", write("m.csv", prices), "--decisions", "d.csv")
    _, returns = books(read("d.csv")[ASSETS].to_numpy(), relatives(prices))
    assert result["annual_return"] == pytest.approx(result["wealth"] ** (365.25 / 399) - 1)
    assert result["sharpe_ratio"] == pytest.approx(returns.mean() / returns.std(ddof=1) * 365.25**0.5)
    assert run("portfolio", write("m.csv", prices[ASSETS]))["annual_return"] is None


@pytest.mark.parametrize("learner", ["blend", "olmar"])
@pytest.mark.parametrize("flag, limit", [("turnover", 0.004), ("cvar", 0.012), ("drawdown", 0.1)])
def test_a_limit_holds_when_it_is_recomputed_from_the_decisions(learner, flag, limit):
    prices = market(2001, 1)
    flags = ["--learner", learner, "--cost-per-side", 0.0005, f"--max-{flag}", limit, "--decisions", "d.csv"]
    result = run("portfolio", write("m.csv", prices), *flags)
    trades, returns = books(read("d.csv")[ASSETS].to_numpy(), relatives(prices), 0.0005)
    wealth = np.cumprod([1, *(1 + returns)])
    used = {
        "turnover": trades.mean(),
        "cvar": -np.sort(returns)[:100].mean(),
        "drawdown": np.max(1 - wealth / np.maximum.accumulate(wealth)),
    }[flag]
    (standing,) = result["limits"]
    assert (0.3 if flag == "drawdown" else 0.85) * limit < used <= limit
    assert standing["used"] == pytest.approx(used, rel=1e-3) and standing["cost"] is not None
    assert (
        result["wealth"] == pytest.approx(wealth[-1]) and result["regret"] <= result["certificate"]["value"]
    )
    if flag == "turnover":
        assert standing["kind"] == "sure" and (trades.cumsum() <= limit * np.arange(1, 2001)).all()


def test_weights_that_are_held_already_are_not_bought_again():
    flags = ["--learner", "buy-and-hold", "--cost-per-side", 0.01, "--holdings", "oil=0.25,Wheat=0.75"]
    prices = market(30)
    result = run("portfolio", write("m.csv", prices), *flags)
    assert result["wealth"] == pytest.approx(relatives(prices).prod(0) @ [0.25, 0, 0.75])
    assert "no such asset" in refusal("portfolio", "m.csv", "--holdings", "tin=1")


def changing_market():
    """Wheat is listed on day 10, gold has a holiday on day 15, and oil is delisted on day 25."""
    prices = market(40)
    prices.loc[:9, "wheat"] = prices.loc[15, "gold"] = prices.loc[25:, "oil"] = np.nan
    return prices


@pytest.mark.parametrize("learner", ["blend", "eg", "ogd", "olmar", "pamr", "buy-and-hold"])
def test_an_asset_without_a_price_is_not_traded(learner):
    prices = changing_market()
    result = run("portfolio", write("m.csv", prices), "--learner", learner, "--decisions", "d.csv")
    held, periods = read("d.csv")[ASSETS].to_numpy(), np.nan_to_num(relatives(prices.ffill()), nan=1)
    drifted = held * periods / (held * periods).sum(1, keepdims=True)
    assert not held[:10, 2].any() and not held[29:, 0].any() and result["next_weights"][0] == 0
    assert held[15, 1] == pytest.approx(drifted[14, 1]) and held[25:29, 0] == pytest.approx(drifted[24:28, 0])
    assert result["wealth"] == pytest.approx((held * periods).sum(1).prod())
    assert result["regret"] <= result["certificate"]["value"]


EVERY_LIMIT = "--max-turnover 0.1 --max-cvar 0.02 --max-drawdown 0.3 --max-volatility 0.02 --max-weight 0.7"


@pytest.mark.parametrize("is_long", [False, True])
def test_day_by_day_equals_the_whole_run_as_columns_come_and_go(is_long):
    def shaped(rows):
        return rows.melt("date", var_name="ticker", value_name="close").dropna() if is_long else rows

    prices = changing_market()
    flags = [
        *EVERY_LIMIT.split(),
        "--learner",
        "blend,olmar",
        "--holdings",
        "oil=0.2",
        "--cost-per-side",
        0.001,
    ]
    flags += ["--by", "ticker"] * is_long
    whole = run("portfolio", write("m.csv", shaped(prices)), *flags, "--decisions", "whole.csv", code=None)
    for day in range(len(prices)):
        rows = write("day.csv", shaped(prices[day : day + 1].dropna(axis=1)))
        last = run(
            "portfolio", rows, *flags, "--state", "s", "--decisions", "days.csv", "--append", code=None
        )
    assert read("days.csv").astype(read("whole.csv").dtypes).equals(read("whole.csv"))
    assert (last["wealth"], last["next_weights"]) == (whole["wealth"], whole["next_weights"])
    assert last["certificate"]["value"] == pytest.approx(whole["certificate"]["value"])


def test_a_new_column_is_announced():
    prices = market(20)
    run("portfolio", write("m.csv", prices[:10].drop(columns="wheat")), "--state", "s")
    assert '"wheat" is a new asset' in call("portfolio", write("m.csv", prices[10:]), "--state", "s").stderr


def test_long_tables_and_yfinances_files_give_the_wealth_of_a_wide_one():
    prices = market(60)
    expected = run("portfolio", write("m.csv", prices))["wealth"]
    long = prices.melt("date", var_name="ticker", value_name="last").assign(volume=5)
    assert "--by" in refusal("portfolio", write("long.csv", long.sort_values("date")))
    shuffled = write("long.csv", long.sample(frac=1, random_state=0))
    assert run("portfolio", shuffled, "--by", "ticker", "--price", "last")["wealth"] == pytest.approx(
        expected
    )
    wide = prices.set_index("date").rename_axis("Date")
    pd.concat({"Close": wide, "Volume": wide * 0 + 9}, axis=1, names=["Price", "Ticker"]).to_csv("y.csv")
    assert run("portfolio", "y.csv")["wealth"] == expected


@pytest.mark.parametrize("limits", [[], ["--max-volatility", 0.004, "--max-weight", 0.2]])
def test_a_wide_market_is_solved_and_certified_from_a_small_state(limits):
    random = np.random.default_rng(0)
    moves = 1.002 + random.normal(0, 0.01, (60, 600)) + random.normal(0, 0.02, (60, 1))
    rows = write("wide.csv", pd.DataFrame(moves).add_prefix("asset"))
    flags = ["--input", "relatives", "--learner", "uniform", "--state", "s.json", *limits]
    result = json.loads(call("portfolio", rows, *flags, "--json").stdout)
    assert result["best_fixed"]["gap"] < 1e-6 and Path("s.json").stat().st_size < 500 * 600
    assert result["regret"] <= result["certificate"]["value"] <= result["regret"] + 0.1
