"""A table and a service take turns on a state of `portfolio`, `provision` or `combine`, under any flag."""

import pytest
from conftest import demands, market, run, write
from tasks import forecasts
from test_serve import serve

DAYS = forecasts(30).date
PRICES = market(30).assign(date=DAYS)
LOAD = demands(30).assign(time=DAYS, service="web", servers=150)
ASSETS = ["oil", "gold", "wheat"]

# A task, its rows, the flags of a table alone, the keys of an ask and of a tell, and each set of other flags.
CASES = [
    (
        "portfolio",
        PRICES,
        "",
        ["date"],
        ASSETS,
        [
            "",
            "--learner olmar,ogd --holdings oil=0.5 --cost-per-side 0.01",
            "--drop note --delist-after 1",
            "--max-weight 0.5 --max-volatility 0.01 --max-cvar 0.02 --max-drawdown 0.2 --max-turnover 0.5",
            "--input relatives --trust-input",
        ],
    ),
    ("portfolio", PRICES, "--by ticker --price close", ["date"], ASSETS, [""]),
    (
        "provision",
        LOAD,
        "--demand load",
        ["time", "service", "servers"],
        ["load"],
        [
            "",
            "--by service",
            "--by service --period 2d,1w --lead 1",
            "--capacity servers",
            "--by service --capacity servers",
            "--counter",
            "--ignore-times --period 3",
            "--learner paper --max-demand 500",
            "--max-short-rounds 0.1 --limit-window 9 --cooldown 2",
            "--replica-size 5 --min-capacity 5 --max-capacity 500",
        ],
    ),
    (
        "combine",
        forecasts(30).assign(unique_id=7, note=1.0),
        "--target y",
        ["date", "unique_id", "note", "sharp", "rough", "high"],
        ["y"],
        ["", "--drop note,rough --convex", "--quantile 0.8 --interval 0.9", "--loss absolute"],
    ),
    ("combine", forecasts(30), "--target y --delay 3", ["sharp", "rough", "high"], ["y"], ["--interval 0.9"]),
]


@pytest.mark.parametrize("serves_first", [False, True])
@pytest.mark.parametrize(
    ("task", "rows", "of_table", "asked", "told", "flags"),
    [
        pytest.param(*case, flags, id=f"{case[0]} {case[2]} {flags}")
        for *case, choices in CASES
        for flags in choices
    ],
)
def test_a_state_goes_from_a_table_to_a_service_and_back(
    task, rows, of_table, asked, told, flags, serves_first
):
    def on_table(part, *more):
        part = part.melt("date", var_name="ticker", value_name="close") if "ticker" in of_table else part
        part = part.assign(note="x") if "--drop note " in flags else part
        return run(task, write("rows.csv", part), *of_table.split(), *flags.split(), *more, code=None)

    def as_service(part, *more):
        requests = []
        for id, row in part.to_dict("index").items():
            outcome = [row[name] for name in told]
            requests += [{"id": id, "ask": {name: row[name] for name in asked}}, {"id": id, "tell": outcome}]
        assets = ["--assets", ",".join(ASSETS)] * (task == "portfolio")
        answers = serve(
            [*requests, {"report": True}], task, *more, *(assets + flags.split()) * (part.index[0] == 0)
        )
        assert not [answer for answer in answers if "error" in answer]
        return answers[-1]

    for turn, start in enumerate([0, 10, 20]):
        result = (as_service if turn % 2 != serves_first else on_table)(
            rows[start : start + 10], "--state", "s"
        )
    whole = on_table(rows)
    measure = {"portfolio": "wealth", "provision": "cost", "combine": "mean_loss"}[task]
    assert result["rounds"] == whole["rounds"]
    assert "--delay" in of_table or result[measure] == pytest.approx(whole[measure])
