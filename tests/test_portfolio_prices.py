"""`portfolio` when prices stop, return, come out of order or are restated, and what needs attention."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from conftest import call, market, read, refusal, run, write
from test_serve import serve

import regretta

ASSETS = ["oil", "gold", "wheat"]


def halted(rows, jump):
    """Flat prices. Gold has none for some rows, and returns after a jump."""
    prices = market(30 + rows).assign(oil=10.0, gold=20.0, wheat=30.0)
    prices.loc[10:, "gold"] *= jump
    prices.loc[10 : 9 + rows, "gold"] = np.nan
    return prices


@pytest.mark.parametrize("rows", [1, 4, 5, 6, 200])
@pytest.mark.parametrize("jump", [0.3, 2.0])
def test_a_price_that_returns_counts(rows, jump):
    result = run("portfolio", write("m.csv", halted(rows, jump)), "--learner", "blend,buy-and-hold")
    for investor in [*result["learners"], result["uniform"]]:
        assert investor["wealth"] == pytest.approx((2 + jump) / 3)
    regret = np.log(max(jump, 1)) - result["log_wealth"]
    assert result["regret"] == pytest.approx(regret) and result["certificate"]["value"] >= regret
    assert ("returned" in " ".join(result["attention"])) == (rows >= 5)


def test_it_counts_as_a_relative_across_a_state_and_in_a_service():
    prices = halted(8, 0.3)
    relatives = (prices[ASSETS] / prices[ASSETS].ffill().shift())[1:]
    results = [run("portfolio", write("m.csv", relatives), "--input", "relatives", "--trust-input")]
    run("portfolio", write("m.csv", prices[:16]), "--state", "s")
    results.append(run("portfolio", write("m.csv", prices[16:]), "--state", "s"))
    told = [row.dropna().to_dict() for _, row in prices[ASSETS].iterrows()]
    requests = [{"id": id, **part} for id, row in enumerate(told) for part in [{"ask": {}}, {"tell": row}]]
    results.append(serve([*requests, {"report": True}], "portfolio", "--assets", ",".join(ASSETS))[-1])
    assert [result["wealth"] for result in results] == pytest.approx([2.3 / 3] * 3)


def test_a_sale_at_the_last_price_needs_attention():
    prices = market(60)
    prices.loc[20:, "oil"] = np.nan
    (finding,) = run("portfolio", write("m.csv", prices))["attention"]
    assert '"oil"' in finding and "sold at the last price" in finding and "line 26" in finding


@pytest.mark.parametrize("asks", [[{}, {}, {}], [{}, {"A": 100, "B": 100}, {"A": 110, "B": 110}]])
@pytest.mark.parametrize("order", [[1, 2], [2, 1]])
def test_prices_told_in_any_order_end_at_the_latest(asks, order):
    def tell(id):
        return {"id": id, "tell": [100 + 10 * id] * 2}

    asked = [{"id": id, "ask": ask} for id, ask in enumerate(asks)]
    requests = [asked[0], tell(0), *asked[1:], *map(tell, order), {"report": True}]
    result = serve(requests, "portfolio", "--assets", "A,B")[-1]
    assert result["wealth"] == pytest.approx(1.2)
    assert ("left out" in " ".join(result["attention"])) == (order == [2, 1])


def test_falling_far_behind_equal_weights_needs_attention_but_holding_cash_does_not():
    moves = np.random.default_rng(0).normal([0.005, -0.004, -0.004], 0.01, (300, 3))
    rows = write("m.csv", pd.DataFrame(100 * np.exp(moves.cumsum(0)), columns=ASSETS))
    for limits in [[], ["--max-volatility", 0.004]]:
        (finding,) = run("portfolio", rows, "--learner", "ons", *limits)["attention"]
        assert "fell well behind" in finding and ("share in cash" in finding) == bool(limits)
    rising = write("m.csv", pd.DataFrame(100 * np.exp((moves + 0.01).cumsum(0)), columns=ASSETS))
    assert run("portfolio", rising, "--max-volatility", 0.002, code=None)["attention"] == []


def test_healthy_markets_seldom_need_attention():
    def needs_attention(seed):
        random = np.random.default_rng(seed)
        shape = (random.choice([60, 300, 1200]), random.integers(2, 8))
        moves = random.normal(0.0003, random.uniform(0.005, 0.025, shape[1]), shape)
        return bool(regretta.portfolio(100 * np.exp(moves.cumsum(0)), cost_per_side=0.0005).attention)

    assert sum(map(needs_attention, range(100))) <= 2


@pytest.mark.parametrize("overlap", [1, 5, 40])
def test_a_restated_past_does_not_count_a_split_as_a_loss(overlap):
    prices = market(50)
    run("portfolio", write("before.csv", prices[:40]), "--state", "s")
    later = write("after.csv", prices.assign(oil=prices.oil / 2)[40 - overlap :])
    result = run("portfolio", later, "--state", "s", "--resume")
    assert result["wealth"] == pytest.approx(run("portfolio", write("m.csv", prices))["wealth"])
    assert '"oil" by a factor of 0.5' in " ".join(result["attention"])


def test_a_last_price_that_is_corrected_loses_no_move():
    prices = market(50)
    early = prices[:40].copy()
    early.loc[39, "oil"] *= 0.9
    run("portfolio", write("m.csv", early), "--learner", "buy-and-hold", "--state", "s")
    result = run("portfolio", write("m.csv", prices), "--state", "s", "--resume")
    assert result["wealth"] == pytest.approx((prices[ASSETS].iloc[-1] / prices[ASSETS].iloc[0]).mean())


def test_a_mistyped_year_is_named_and_there_is_a_way_on():
    prices = market(60)
    typed = prices[:30].copy()
    typed.loc[29, "date"] = pd.Timestamp("2042-01-30")
    assert "mistyped" in " ".join(run("portfolio", write("m.csv", typed), "--state", "s")["attention"])
    problem = refusal("portfolio", write("next.csv", prices[30:50]), "--state", "s", "--resume")
    assert "2042" in problem and "--again" in problem
    run("portfolio", "next.csv", "--state", "s", "--again")
    result = run("portfolio", write("last.csv", prices[50:]), "--state", "s", "--resume")
    whole = run("portfolio", write("m.csv", prices))
    assert (result["wealth"], result["annual_return"]) == (whole["wealth"], whole["annual_return"])


def test_a_wide_market_has_a_small_state_and_nearly_the_weights_of_the_whole_model():
    moves = np.random.default_rng(0).normal(0.0005, 0.02, (150, 200))
    relatives = pd.DataFrame(1 + moves + moves[:, :1]).add_prefix("a")
    flags = ["--input", "relatives", "--learner", "leader", "--state", "s", "--decisions", "d.csv"]
    run("portfolio", write("m.csv", relatives), *flags)
    held = read("d.csv").drop(columns="round").to_numpy()
    excess = (relatives.to_numpy() / (held * relatives.to_numpy()).sum(1, keepdims=True) - 1)[:-1]
    hessian, slope = np.eye(200) + excess.T @ excess, -excess.sum(0)
    gradient = slope + hessian @ held[-1]
    # The duality gap of the whole model, against what equal weights lose in it.
    assert gradient @ held[-1] - gradient.min() < 0.05 * (slope.mean() - slope @ held[-1])
    assert Path("s").stat().st_size < 1.1e6


def test_a_market_that_grows_past_the_whole_model_is_the_same_in_parts():
    prices = pd.DataFrame(
        100 * np.exp(np.random.default_rng(0).normal(0, 0.02, (20, 110)).cumsum(0))
    ).add_prefix("a")
    prices.iloc[:10, 90:] = np.nan
    run("portfolio", write("m.csv", prices[:10].dropna(axis=1)), "--state", "s")
    parts = json.loads(call("portfolio", write("m.csv", prices[10:]), "--state", "s", "--json").stdout)
    assert parts["next_weights"] == run("portfolio", write("m.csv", prices))["next_weights"]


def test_a_service_gives_the_drawdown_of_its_periods_in_their_order():
    """The first window has an ask that ends no period, so it is merged last."""
    rows = market(60)[ASSETS].to_numpy().tolist()
    requests = [{"id": id, **part} for id, row in enumerate(rows) for part in [{"ask": {}}, {"tell": row}]]
    for window in [5, 11, 23]:
        result = serve([*requests, {"report": True}], "portfolio", "--assets", "a,b,c", "--window", window)[
            -1
        ]
        assert result["this_run"]["max_drawdown"] == pytest.approx(result["max_drawdown"])
