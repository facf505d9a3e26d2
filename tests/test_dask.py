import os
import signal
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from tasks import tasks
from test_keys import dealt, panel

import regretta

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

SETTINGS = {
    "learn": {"target": "y", "interval": 0.9},
    "combine": {"target": "y"},
    "allocate": {"rewards": ["gift", "coupon"], "seed": 0},
    "audit": {"set": "ball:1"},
}


@pytest.fixture(scope="module")
def client():
    cluster = LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None)
    with cluster, Client(cluster, set_as_default=False) as client:
        yield client


def on_workers(rows, parts):
    """A Dask frame whose partitions cannot be computed in this process."""
    own = os.getpid()

    def part(positions):
        assert os.getpid() != own
        return rows.iloc[positions]

    return dd.from_map(part, np.array_split(np.arange(len(rows)), parts), meta=rows[:0])


def without_arrays(result):
    return {
        name: value for name, value in result.to_dict().items() if not isinstance(result[name], np.ndarray)
    }


@pytest.mark.parametrize("name", SETTINGS)
def test_keys_on_a_cluster_give_the_local_result(client, name):
    rows, function = dealt(tasks(600)[name].rows), getattr(regretta, name)
    local = function(rows, by="Store", **SETTINGS[name])
    shared = function(on_workers(rows, 11), by="Store", **SETTINGS[name], client=client)
    assert shared.to_dict() == without_arrays(local) and str(shared) == str(local)
    assert [key.name for key in shared.keys] == list(rows.store.unique())


def test_a_cluster_names_the_rows_of_the_whole_table_and_writes_a_file_for_each_share(client, tmp_path):
    rows = panel(6, 200).set_index(["store"])
    rows.iloc[1100, 0] = 1e12
    local = regretta.learn(rows, "y", by=["store"])
    with pytest.warns(UserWarning, match="row 1100"):
        shared = regretta.learn(rows, "y", by=["store"], predictions=tmp_path / "p-*.csv", client=client)
    assert shared.to_dict() == without_arrays(local)
    written = pd.concat(pd.read_csv(path, engine="pyarrow") for path in Path().glob("p-*.csv"))
    assert sorted(written.prediction) == sorted(local.predictions)
    rows.iloc[777, 1] = np.inf
    with pytest.raises(ValueError, match="row 777"):
        regretta.learn(rows, "y", by="store", client=client)


def draws(rounds):
    random = np.random.default_rng(0)
    arm, past = random.choice(["control", "new"], rounds), random.random(rounds)
    bought = (random.random(rounds) < 0.6 * past + 0.1 * (arm == "new")) * 1
    return pd.DataFrame(
        {"arm": arm, "bought": bought, "past": past, "rule": np.where(past > 0.5, "new", "control")}
    )


LOG = {"action": "arm", "probability": 0.5, "reward": "bought"}


@pytest.mark.parametrize(
    "more",
    [
        {},
        {"actions": ["new", "control"], "covariates": ["past"]},
        {"policy": ["rule"], "baseline": "control"},
    ],
)
def test_the_parts_of_a_log_merge_to_nearly_the_local_result(client, more):
    rows = draws(12_000)
    local = regretta.audit(rows, **LOG, **more)
    merged = regretta.audit(on_workers(rows, 5), **LOG, **more, client=client)
    assert (merged.rounds, merged.best, merged.attention) == (12_000, "new", [])
    assert merged.mean_reward == pytest.approx(local.mean_reward) and "<svg" in merged._repr_html_()
    for ours, theirs in zip(merged.lifts, local.lifts, strict=True):
        assert (ours.name, ours.baseline, ours.verdict) == (theirs.name, theirs.baseline, theirs.verdict)
        assert [ours.lower, ours.upper] == pytest.approx([theirs.lower, theirs.upper], abs=0.005)
        assert ours.lower < {"new": 0.1, "rule": 0.05}[ours.name] < ours.upper


def test_a_log_that_is_cut_by_its_actions_or_has_a_bad_part_gives_no_verdict(client):
    rows = draws(4000)
    by_arm = dd.concat([on_workers(part, 1) for _, part in rows.groupby("arm")])
    merged = regretta.audit(by_arm, **LOG, client=client)
    assert merged.attention and merged.lifts[0].verdict is None
    with pytest.raises(ValueError, match="come before"):
        regretta.audit(on_workers(pd.concat([rows, rows], ignore_index=True), 2), **LOG, client=client)
    assert regretta.audit(on_workers(rows[:12], 14), **LOG, client=client).rounds == 12
    with pytest.raises(ValueError, match="row 3500"):
        regretta.audit(
            on_workers(rows.assign(bought=rows.bought.mask(rows.index == 3500, np.inf)), 4),
            **LOG,
            client=client,
        )


def test_what_a_cluster_cannot_do_is_refused(client):
    rows = on_workers(panel(2, 5), 2)
    for words, settings in {
        "pass client": {"by": "store", "client": None},
        "pass by": {},
        "no column": {"by": "shop"},
        "state needs all the rows": {"by": "store", "state": "s"},
        r"put a \*": {"by": "store", "predictions": "p.csv"},
    }.items():
        with pytest.raises(ValueError, match=words):
            regretta.learn(rows, "y", **{"client": client, **settings})
    with pytest.raises(ValueError, match="no usable row"):
        regretta.learn(rows[rows.y > 1e9], "y", by="store", client=client)


@pytest.mark.parametrize("step", ["_marked", "run_share"])
def test_keys_give_the_local_result_when_a_worker_dies(client, step, tmp_path):
    def die_there(frame, event, argument):
        names = frame.f_code.co_name, getattr(argument, "__name__", None) if event == "c_call" else None
        if step in names and not (tmp_path / "died").exists():
            (tmp_path / "died").touch()
            os.kill(os.getpid(), signal.SIGKILL)

    def arm(part):
        # The thread that reads a partition runs the later steps too.
        sys.setprofile(None if (tmp_path / "died").exists() else die_there)
        return part

    rows = panel(8, 40)
    armed = on_workers(rows, 4).map_partitions(arm, meta=rows[:0])
    shared = regretta.learn(armed, "y", by="store", client=client)
    assert (tmp_path / "died").exists()
    assert shared.to_dict() == without_arrays(regretta.learn(rows, "y", by="store"))


def test_a_cluster_gives_the_local_bits_even_when_a_worker_dies():
    cluster = LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None)
    with cluster, Client(cluster) as client, ThreadPoolExecutor() as pool:
        assert regretta.simulate("constrained", trials=301, client=client) == regretta.simulate(
            "constrained", trials=301
        )

        deep = {"horizon": 20, "trials": 100, "deep_tail": True, "delta": 1e-4, "populations": 3}
        assert regretta.simulate("constrained", **deep, client=client) == regretta.simulate(
            "constrained", **deep
        )

        victim, process = next(iter(client.run(os.getpid).items()))
        settings = {"trials": 3000, "horizon": 100_000}
        running = pool.submit(regretta.simulate, **settings, client=client)
        while not client.processing().get(victim):
            assert not running.done()
            time.sleep(0.005)
        os.kill(process, signal.SIGKILL)
        assert running.result() == regretta.simulate(**settings)
        assert victim not in client.nthreads()

        client.run(lambda: setattr(regretta._native, "VERSION", "0.0.1"))
        with pytest.raises(RuntimeError, match=r"worker has regretta 0\.0\.1"):
            regretta.simulate(trials=10_000, client=client)
