"""`regretta provision`."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from conftest import call, demands, read, refusal, run, write
from scipy import optimize, sparse
from test_serve import serve

import regretta

DAILY = ["--period", 24]


def office(days, seed=0):
    """Hourly demand that is ten times as high from 9 to 17."""
    time = pd.date_range("2024-03-01", periods=24 * days, freq="h")
    noise = np.random.default_rng(seed).normal(1, 0.03, len(time))
    return pd.DataFrame(
        {"time": time, "load": (np.where(time.hour.isin(range(9, 17)), 1000, 100) * noise).round(1)}
    )


def cost(rows, *flags):
    return run("provision", write("load.csv", rows), *flags)["cost"]


def test_the_best_fixed_policy_agrees_with_a_linear_programme():
    frame = demands(1000)
    result = run("provision", write("load.csv", frame), "--period", 24, "--decisions", "d.csv")
    load = frame.load[24:].to_numpy()
    features = np.column_stack([np.ones(976), *(frame.load.shift(lag)[24:] for lag in (1, 2, 3, 24))])
    rows = sparse.bmat([[-features, -sparse.eye(976)], [None, np.ones((1, 976))]])
    limits, ranges = [*-load, 0.01 * load.sum()], [(None, None)] * 5 + [(0, None)] * 976
    least = optimize.linprog([*features.sum(0), *np.zeros(976)], rows, limits, bounds=ranges).fun
    assert result["best_fixed"]["cost"] == pytest.approx(least / load.sum(), rel=1e-6)
    assert result["shortfall"] == pytest.approx((load - read("d.csv").capacity).clip(0).sum() / load.sum())
    assert result["limit_met"] and result["cost"] < 1.1 * result["best_fixed"]["cost"]
    assert result["certificate"]["value"] >= result["regret"]


def test_a_missed_limit_exits_with_3_and_a_bound_on_the_demand_prevents_it():
    frame = demands(500)
    frame.loc[400, "load"] = 5000
    rows = write("load.csv", frame)
    assert "NOT MET" in call("provision", rows).stdout and not run("provision", rows, code=3)["limit_met"]
    assert run("provision", rows, "--max-demand", 5000)["shortfall_guarantee"]["value"] == 0.01
    assert "line 402" in run("provision", rows, "--max-demand", 300, code=3)["shortfall_guarantee"]["reason"]


def test_capacities_in_the_file_are_scored():
    result = run(
        "provision", write("load.csv", "load,ours\n9,0\n10,12\n10,9\n"), "--capacity", "ours", code=3
    )
    assert (result["cost"], result["shortfall"], result["next_capacity"]) == (1.05, 0.05, None)


@pytest.mark.parametrize("lead", [0, 3])
def test_a_capacity_depends_on_no_demand_within_the_lead_time(lead):
    frame = demands(200)
    run("provision", write("load.csv", frame), "--lead", lead, "--decisions", "a.csv", code=None)
    frame.loc[150:, "load"] *= 1.5
    run("provision", write("load.csv", frame), "--lead", lead, "--decisions", "b.csv", code=None)
    first, second = read("a.csv"), read("b.csv")
    moved = [np.flatnonzero(first[column] != second[column])[0] for column in ["demand", "capacity"]]
    assert moved[1] == moved[0] + lead + 1


@pytest.mark.parametrize("lead", [0, 3])
def test_the_limit_on_short_rounds_is_met_cheaply_and_is_the_only_one(lead):
    frame = demands(4000)
    flags = [*DAILY, "--max-short-rounds", 0.01, "--lead", lead, "--decisions", "d.csv"]
    result = run("provision", write("load.csv", frame), *flags)
    served = read("d.csv")
    assert 0.005 < result["short_rounds"] == (served.demand > served.capacity).mean() <= 0.01
    assert [limit["name"] for limit in result["limits"]] == ["short rounds"]
    assert served.capacity.mean() < served.demand.quantile(0.99) and len(result["planned"]) == lead + 1


def test_whole_replicas_keep_their_range_and_their_cooldown():
    flags = ["--replica-size", 25, "--min-capacity", 100, "--max-capacity", 175, "--cooldown", 4]
    result = run("provision", write("load.csv", demands(600)), *DAILY, *flags, "--decisions", "d.csv")
    served = read("d.csv")
    assert set(served.capacity) == {100, 125, 150, 175} and (served.capacity == 25 * served.replicas).all()
    changes = np.flatnonzero(np.diff(served.capacity))
    assert np.diff(changes)[np.diff(served.capacity)[changes[1:]] < 0].min() == 5
    assert [limit["kind"] for limit in result["limits"]] == ["paced", "sure", "sure", "sure"]


def test_it_scales_to_zero_when_nobody_comes():
    frame = office(30).assign(load=lambda rows: rows.load * (rows.load > 500))
    run("provision", write("load.csv", frame), *DAILY, "--replica-size", 50, "--decisions", "d.csv")
    late = read("d.csv")[240:]
    assert (late.capacity[late.demand == 0] == 0).mean() > 0.9


def test_gaps_and_missing_cells_leave_the_cycle_in_place():
    frame = office(21)
    whole = cost(frame, *DAILY)
    absent = (np.random.default_rng(1).random(len(frame)) < 0.03) & (frame.index > 1)
    blank = frame.assign(load=frame.load.mask(absent))
    assert whole < 1.08 and cost(frame[~absent], *DAILY) == cost(blank, *DAILY) < 1.05 * whole
    assert cost(blank[["load"]], *DAILY) == cost(blank, *DAILY)
    done = call("provision", write("load.csv", frame[~absent]), *DAILY, "--json")
    assert "have no row" in done.stderr and json.loads(done.stdout)["missing_rounds"] == absent.sum()


@pytest.mark.parametrize("start", ["2024-03-15", "2024-10-10"])
@pytest.mark.parametrize("has_offsets", [False, True])
def test_the_cycle_follows_the_clock_on_the_wall(start, has_offsets):
    time = pd.date_range(start, periods=24 * 30, freq="h", tz="Europe/Paris")
    noise = np.random.default_rng(0).normal(1, 0.03, len(time))
    load = np.where(time.hour.isin(range(9, 17)), 1000, 100) * noise
    rows = pd.DataFrame({"time": time if has_offsets else time.tz_localize(None), "load": load})
    assert cost(rows, *DAILY) < 1.07
    assert run("provision", "load.csv", *DAILY, "--ignore-times", code=None)["cost"] > 1.1


def test_a_cycle_in_time_is_one_in_rows_and_a_week_knows_the_weekend():
    frame = office(70)
    assert cost(frame, "--period", "1d") == cost(frame, *DAILY)
    frame.loc[frame.time.dt.weekday >= 5, "load"] = 100
    assert cost(frame, "--period", "1d,1w") == cost(frame, "--period", "24,168") < 0.9 * cost(frame, *DAILY)
    assert "give it in rows" in refusal("provision", write("load.csv", frame[["load"]]), "--period", "1d")
    assert "such as 24 or 1d,1w" in refusal("provision", "load.csv", "--period", "1y")


def test_stamps_with_jitter_weekends_or_only_a_date_keep_their_cycle():
    frame = office(21)
    jitter = pd.to_timedelta(np.random.default_rng(0).integers(-40, 40, len(frame)), unit="s")
    assert cost(frame.assign(time=frame.time + jitter), "--period", "1d") == cost(frame, *DAILY)
    assert cost(frame.assign(time=frame.time.dt.date), *DAILY) == cost(frame, *DAILY)
    days = pd.bdate_range("2024-01-01", periods=500)
    weekdays = pd.DataFrame(
        {"time": days, "load": (100.0 + 80 * days.weekday) * office(21).load[:500].clip(0, 100) / 100}
    )
    assert cost(weekdays, "--period", 5) < 1.05 * cost(weekdays, "--period", 5, "--ignore-times")


def test_a_stamp_that_repeats_is_warned_of_and_runs():
    frame = office(10).assign(status="ok")
    frame.loc[101:103, "time"] = frame.time[100]
    done = call("provision", write("load.csv", frame), *DAILY, "--json")
    assert "line 103" in done.stderr and "repeats" in done.stderr and json.loads(done.stdout)["rounds"] == 216


def two_services(days=10):
    return pd.concat([office(days).assign(service="web"), office(days, 1).assign(service="<b>mail")])


@pytest.mark.parametrize("order", ["time", "service"])
def test_each_service_runs_as_it_would_alone(order):
    rows = write("both.csv", two_services().sort_values(order, kind="stable"))
    assert "--by service" in refusal("provision", rows, *DAILY)
    result = run("provision", rows, *DAILY, "--by", "service", "--report", "r.html")
    alone = {
        name: run("provision", write("one.csv", own), *DAILY)
        for name, own in two_services().groupby("service")
    }
    for service in result["services"]:
        for key in ["cost", "shortfall", "next_capacity", "certificate", "regret", "limits"]:
            assert service[key] == alone[service["name"]][key]
    assert result["certificate"]["value"] >= sum(one["certificate"]["value"] for one in alone.values())
    assert len(result["services"]) == 2 and "<b>mail" not in Path("r.html").read_text()


def test_one_service_that_misses_its_limit_is_not_hidden_by_a_larger_one():
    small = office(10, 1).assign(
        service="small", load=lambda rows: rows.load / 1000 + 50 * (rows.index == 200)
    )
    rows = write("both.csv", pd.concat([office(10).assign(service="large"), small]))
    result = run("provision", rows, *DAILY, "--by", "service", code=3)
    assert result["shortfall"] < 0.01 < result["limits"][0]["used"]


def test_prometheus_answers_give_the_result_of_a_table():
    def series(name, rows):
        samples = [[time.timestamp(), str(load)] for time, load in zip(rows.time, rows.load, strict=True)]
        return {"metric": {"service": name, "job": "shop"}, "values": samples}

    both = [series(*group) for group in two_services().groupby("service", sort=False)]
    for result, rows, flags in [(both[:1], office(10), []), (both, two_services(), ["--by", "service"])]:
        answer = json.dumps({"status": "success", "data": {"resultType": "matrix", "result": result}})
        assert run("provision", write("q.json", answer), *DAILY, *flags)["cost"] == cost(rows, *DAILY, *flags)


def test_a_counter_is_read_across_its_resets_and_noticed_when_it_is_not_declared():
    frame = office(10).assign(load=lambda rows: rows.load.round())
    counter = frame.assign(load=frame.load.groupby(frame.index // 100).cumsum())
    assert cost(counter, *DAILY, "--counter") == pytest.approx(cost(frame[1:], *DAILY))
    assert "pass --counter" in call("provision", write("load.csv", counter), *DAILY).stderr
    assert "leave out --counter" in call("provision", write("load.csv", frame), *DAILY, "--counter").stderr


def test_a_glitch_is_named_inflates_nothing_and_can_be_written_off():
    frame = office(21)
    frame.loc[100, "load"] = 99400
    done = call("provision", write("load.csv", frame), *DAILY, "--decisions", "d.csv")
    assert done.returncode == 3 and "line 102" in done.stderr and "--missing 99400" in done.stderr
    assert read("d.csv").capacity.max() < 1700
    assert run("provision", "load.csv", *DAILY, "--missing", 99400)["cost"] < 1.08
    assert run("provision", "load.csv", *DAILY, "--limit-window", 168)["limits"][0]["window"] == 168
    assert "--state" in refusal("provision", "load.csv", *DAILY, "--write-off")
    run("provision", write("first.csv", frame[:120]), *DAILY, "--state", "s", code=3)
    result = run("provision", write("rest.csv", frame[120:]), "--state", "s", "--write-off")
    assert "since the write-off" in result["limits"][0]["name"] and result["shortfall"] > 0.1


@pytest.mark.parametrize("seed", range(3))
def test_a_shift_of_the_level_is_soon_followed(seed):
    random = np.random.default_rng(seed)
    load = demands(6000, seed).load * np.repeat(random.choice([0.5, 1, 2, 3], 10), 600)
    result = regretta.provision(load, period=24)
    assert result.limit_met and result.cost < 1.15 * result.best_fixed.cost


def spiky(shape, seed, rounds=6000):
    random = np.random.default_rng(seed)
    load = random.normal(10, 1, rounds)
    if shape == "a daily job that is early or late":
        due = np.arange(100, rounds - 5, 288)
        load[due + random.integers(-3, 4, len(due))] += 100
    elif shape == "rare spikes":
        load += (random.random(rounds) < 0.003) * random.uniform(60, 140, rounds)
    else:
        starts = random.random(rounds) < 0.006
        load += 90 * (np.convolve(starts, np.ones(10))[:rounds] > 0)
    return load


@pytest.mark.parametrize(
    ("shape", "dearest"),
    [("a daily job that is early or late", 0.7), ("rare spikes", 2), ("bursts of full load", 1.3)],
)
def test_the_limit_is_met_on_spikes_that_each_take_under_half_the_budget(shape, dearest):
    loads = [spiky(shape, seed) for seed in range(10)]
    assert all(load.max() < 0.005 * load.sum() for load in loads)
    results = [regretta.provision(load, period=288) for load in loads]
    assert all(result.limit_met for result in results)
    assert np.mean([result.cost / result.best_fixed.cost for result in results]) < dearest


def test_one_freak_beyond_any_budget_is_not_provided_for_ever_after():
    load = demands(3000).load.to_numpy().copy()
    load[1000:1003] = [600, 2500, 12_000]
    result = regretta.provision(load, period=24)
    assert not result.limit_met and result.windows[-1]["cost"] < 1.5


def test_the_common_rules_are_scored_on_the_same_rounds():
    load = demands(500).load
    kubernetes, percentile = run("provision", write("load.csv", load.to_frame()), *DAILY)["rivals"]
    capacities = [0.0]
    for demand in load:
        is_close = abs(demand / 0.7 - capacities[-1]) <= 0.1 * capacities[-1]
        capacities.append(capacities[-1] if is_close else demand / 0.7)
    assert kubernetes["cost"] == pytest.approx(sum(capacities[24:-1]) / load[24:].sum())
    ranked = load.rolling(100, 1).apply(lambda past: np.quantile(past, 0.99, method="inverted_cdf")).shift()
    assert percentile["short_rounds"] == pytest.approx((load > ranked)[24:].mean())


def test_day_by_day_equals_the_whole_run_with_every_flag():
    frame = two_services(12).sort_values("time", kind="stable").reset_index(drop=True)
    frame["load"] = frame.groupby("service").load.cumsum()
    frame = frame.drop([30, 47, 48, 200, 202])
    flags = "--by service --counter --period 1d,1w --lead 3 --max-shortfall 0.02 --max-short-rounds 0.05"
    flags += " --limit-window 100 --replica-size 10 --min-capacity 20 --max-capacity 1500 --cooldown 2"
    keeping = ["--append", "--window", 50]
    run(
        "provision",
        write("all.csv", frame),
        *flags.split(),
        "--state",
        "whole",
        "--decisions",
        "w.csv",
        *keeping,
        code=None,
    )
    for day, (_, rows) in enumerate(frame.groupby(frame.time.dt.date)):
        told = flags.split() * (day == 0)
        run(
            "provision",
            write("day.csv", rows),
            *told,
            "--state",
            "days",
            "--decisions",
            "d.csv",
            *keeping,
            code=None,
        )
    assert Path("d.csv").read_text() == Path("w.csv").read_text()
    assert json.loads(Path("days").read_text())["state"] == json.loads(Path("whole").read_text())["state"]
    assert "already holds" in refusal("provision", "day.csv", "--state", "days")


def test_a_service_follows_names_times_and_counters_as_a_replay_does():
    frame = two_services(4).sort_values("time", kind="stable").reset_index(drop=True).drop([60, 61, 90])
    frame["load"] = frame.groupby("service").load.cumsum()
    flags = ["--by", "service", "--period", "1d", "--lead", 2, "--counter"]
    requests = []
    for id, time, load, service in frame.itertuples():
        requests += [{"id": id, "ask": {"time": str(time), "service": service}}, {"id": id, "tell": load}]
    lines = "".join(json.dumps(request) + "\n" for request in [*requests, {"report": True}])
    *answers, report = map(json.loads, call("serve", "provision", *flags, stdin=lines).stdout.splitlines())
    assert report["cost"] == run("provision", write("load.csv", frame), *flags, code=None)["cost"]
    assert answers[-10]["planned"][-1] == answers[-2]["capacity"]


@pytest.mark.parametrize(("step", "remembered"), [(15, 20), (60, 5), (120, 3), (300, 1)])
def test_kubernetes_scales_down_only_to_its_highest_wish_of_five_minutes(step, remembered):
    load = np.random.default_rng(0).gamma(20, 20, 400).round()
    rows = write("load.csv", pd.DataFrame({"time": 1_704_067_200 + step * np.arange(400), "load": load}))
    kubernetes = run("provision", rows, "--replica-size", 20, code=None)["rivals"][0]
    replicas, wishes = [0], []
    for demand in load:
        aim = demand / 0.7 / 20
        wishes.append(replicas[-1] if abs(aim - replicas[-1]) <= 0.1 * replicas[-1] else np.ceil(aim))
        replicas.append(max(wishes[-1], min(replicas[-1], max(wishes[-remembered:]))))
    assert kubernetes["cost"] == pytest.approx(20 * sum(replicas[1:-1]) / load[1:].sum(), rel=1e-3)


@pytest.mark.parametrize("limit", [["--max-shortfall", 0.01], ["--max-short-rounds", 0.05]])
def test_demands_that_never_come_need_attention_and_can_be_written_off(limit):
    load = demands(1200).load.round().tolist()

    def rounds(ids, lost=()):
        asks = [[{"id": id, "ask": {}}] + [{"id": id, "tell": load[id]}] * (id not in lost) for id in ids]
        return [*(request for pair in asks for request in pair), {"report": True}]

    lost, flags = range(5, 1000, 10), [*DAILY, *limit, "--max-demand", 1000]
    *answers, stuck = serve(rounds(range(1000), lost), "provision", *flags, "--state", "s")
    assert any("overdue" in finding and "tell null" in finding for finding in stuck["attention"])
    nulls = [{"id": id, "tell": None} for id in lost]
    *later, freed = serve(nulls + rounds(range(1000, 1200)), "provision", "--state", "s")
    assert answers[-2]["capacity"] > 400 and later[-2]["capacity"] < 200
    assert "overdue" not in " ".join(freed["attention"]) and freed["missing_rounds"] == 100
    assert serve(rounds(range(1000), lost), "provision", *flags, "--max-pending", 1)[-3]["capacity"] < 200


def test_a_demand_above_its_bound_withdraws_the_guarantee_and_exits_with_3():
    result = run("provision", write("load.csv", demands(500)), *DAILY, "--max-demand", 165, code=3)
    assert result["limit_met"] and "is withdrawn" in result["attention"][0]


def test_names_that_differ_only_in_their_case_are_refused_and_whole_numbers_are_one():
    rows = office(2).assign(service=["web"] * 40 + ["Web"] * 8)
    problem = refusal("provision", write("load.csv", rows), "--by", "service")
    assert "line 42" in problem and '"Web" differs from the key "web"' in problem
    rows = write("load.csv", rows.assign(service=["7"] * 40 + ["7.0"] * 8))
    assert len(run("provision", rows, "--by", "service", code=None)["services"]) == 1


def test_a_service_may_be_named_by_several_columns():
    both = two_services().sort_values("time", kind="stable")
    rows = pd.concat([both.assign(zone="eu"), both.assign(zone="us", load=2 * both.load)]).sort_values(
        "time", kind="stable"
    )
    whole = regretta.provision(rows, period=24, by=["service", "zone"], decisions="d.csv")
    assert [service["name"] for service in whole.services] == [
        "web, eu",
        "<b>mail, eu",
        "web, us",
        "<b>mail, us",
    ]
    assert list(read("d.csv"))[:4] == ["round", "time", "service", "zone"]
    run("provision", write("load.csv", rows[:502]), *DAILY, "--by", "service,zone", "--state", "s", code=None)
    assert (
        run("provision", write("load.csv", rows), "--state", "s", "--resume", code=None)["cost"] == whole.cost
    )
    (answer,) = serve([{"id": 1, "ask": {"service": "web", "zone": "us"}}], "provision", "--state", "s")
    assert answer["capacity"] == whole.services[2]["next_capacity"]


def test_too_many_services_for_a_long_lead_are_refused():
    rows = write("load.csv", pd.DataFrame({"service": [f"s{index}" for index in range(20_000)], "load": 1}))
    problem = refusal("provision", rows, "--by", "service", "--lead", 10_000)
    assert "line 102" in problem and "lead of 10000" in problem


def test_a_label_of_prometheus_names_the_service_when_only_one_is_left():
    def answer(names, hours):
        samples = [[1_704_067_200 + 3600 * hour, str(100 + hour % 7)] for hour in hours]
        result = [{"metric": {"job": "shop", "service": name}, "values": samples} for name in names]
        return write(
            "q.json", json.dumps({"status": "success", "data": {"resultType": "matrix", "result": result}})
        )

    run(
        "provision",
        answer(["web", "api"], range(20)),
        "--demand",
        "y",
        "--by",
        "service",
        "--state",
        "s",
        code=None,
    )
    services = run("provision", answer(["web"], range(20, 30)), "--state", "s", code=None)["services"]
    assert {service["name"]: service["rounds"] for service in services} == {"web": 29, "api": 19}


def test_many_blank_demands_need_attention():
    rows = office(10)
    rows.loc[100:, "load"] = np.nan
    assert "140 of 240 rows have no demand" in " ".join(
        run("provision", write("load.csv", rows), *DAILY)["attention"]
    )


def test_healthy_demand_seldom_needs_attention():
    def needs_attention(seed):
        limit = [{}, {"max_short_rounds": 0.05}][seed % 2]
        return bool(
            regretta.provision(demands([500, 1000, 2500][seed % 3], seed).load, period=24, **limit).attention
        )

    assert sum(map(needs_attention, range(100))) <= 2
