import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from distributed import Client, LocalCluster

import regretta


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
