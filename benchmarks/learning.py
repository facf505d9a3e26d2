"""`learn` and its estimators."""

import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import streams
from harness import command, footprint, race, show


def against_vowpal_wabbit(work: str, ours: Path, theirs: Path, loss: str, bits: int, needed: float) -> None:
    from vowpalwabbit import Workspace

    def peer() -> float:
        # Given a data file, the workspace runs the native driver over it: no Python in the loop.
        workspace = Workspace(f"-d {theirs} --loss_function {loss} -b {bits} --quiet")
        mean_loss = workspace.get_sum_loss() / workspace.get_weighted_examples()
        workspace.finish()
        return float(mean_loss)

    learn = partial(command, "learn", ours, "--target", "y", "--loss", loss, "--no-hindsight")
    (seconds, result), (peer_seconds, peer_loss) = race(learn, peer)
    show(
        work,
        seconds,
        {"Vowpal Wabbit": peer_seconds},
        "s",
        needed,
        f"{loss} loss {result['mean_loss']:.4f}, peer {peer_loss:.4f}",
    )


def learning() -> None:
    with tempfile.TemporaryDirectory() as folder:
        ours, theirs = Path(folder, "ours"), Path(folder, "theirs")
        streams.narrow(ours, 2_000_000, theirs)
        for loss in ("logistic", "squared"):
            against_vowpal_wabbit("`learn`, 2 million rows of 9 columns", ours, theirs, loss, 18, 2.5)
        streams.sparse(ours, 400_000, theirs)
        against_vowpal_wabbit("`learn`, 400,000 rows of 50 in 1e6 features", ours, theirs, "logistic", 20, 1)


def row_by_row() -> None:
    from river import linear_model, preprocessing

    import regretta.river

    random = np.random.default_rng(0)
    values = random.normal(size=(50_000, 10))
    rows = [dict(zip("abcdefghij", row, strict=True)) for row in values.tolist()]
    targets = (values @ random.normal(size=10) + random.normal(size=len(rows))).tolist()

    def play(make: Callable[[], Any]) -> None:
        model = make()
        for row, target in zip(rows, targets, strict=True):
            model.predict_one(row)
            model.learn_one(row, target)

    makers = (
        regretta.river.Regressor,
        lambda: preprocessing.StandardScaler() | linear_model.LinearRegression(),
    )
    ours, peer = (1e6 * seconds / len(rows) for seconds, _ in race(*(partial(play, make) for make in makers)))
    show("`predict_one` and `learn_one`, 10 features", ours, {"River": peer}, "µs a row", 3)


def learn_memory() -> None:
    with tempfile.TemporaryDirectory() as folder:
        for millions in (1, 10):
            streams.narrow(path := Path(folder, "rows.csv"), millions * 1_000_000)
            for loss in ("squared", "logistic"):
                footprint(
                    f"`learn` with hindsight, {loss}, {millions} million rows",
                    "learn",
                    path,
                    "--target",
                    "y",
                    "--loss",
                    loss,
                )


ROWS = [learning, row_by_row, learn_memory]
