"""`portfolio`."""

import tempfile
from functools import partial
from pathlib import Path

import streams
from harness import command, race, show


def portfolio() -> None:
    from universal import algos

    relatives = streams.market(5651, 36)
    # The peer starts from a price, so that it earns the first day's relatives too.
    prices = relatives.cumprod().reindex(range(-1, len(relatives)), fill_value=1.0)
    with tempfile.TemporaryDirectory() as folder:
        relatives.to_csv(path := Path(folder, "market.csv"), index=False)
        for strategy in (algos.ONS, algos.OLMAR, algos.PAMR):
            name = strategy.__name__
            (seconds, result), (peer_seconds, peer) = race(
                partial(command, "portfolio", path, "--input", "relatives", "--learner", name.lower()),
                partial(strategy().run, prices),
            )
            note = f"wealth {result['wealth']:.4g}, peer {peer.total_wealth:.4g}"
            show(
                f"{name}, 5651 days of 36 assets",
                seconds,
                {"universal-portfolios": peer_seconds},
                "s",
                30,
                note,
            )


ROWS = [portfolio]
