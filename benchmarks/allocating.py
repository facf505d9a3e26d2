"""`allocate`."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from harness import command, footprint, race, show

ACTIONS = 10
FEATURES = 16


def digits(rows: int) -> pd.DataFrame:
    """The shape of UCI's pen digits: whole numbers from 0 to 100, and a label."""
    random = np.random.default_rng(0)
    labels = random.integers(0, ACTIONS, rows)
    values = random.uniform(20, 80, (ACTIONS, FEATURES))[labels] + random.normal(0, 20, (rows, FEATURES))
    return pd.DataFrame(values.clip(0, 100).astype(int)).add_prefix("x").assign(label=labels + 1)


def against_squarecb(frame: pd.DataFrame, work: str) -> None:
    from vowpalwabbit import Workspace

    with tempfile.TemporaryDirectory() as folder:
        ours, theirs = Path(folder, "ours"), Path(folder, "theirs")
        frame.to_csv(ours, index=False)
        line = "%d | " + " ".join(f"{index}:%.2f" for index in range(FEATURES))
        np.savetxt(theirs, np.column_stack([frame.label, frame.drop(columns="label") / 100]), fmt=line)

        def peer() -> float:
            # --cbify shows the learner only its own action's loss, inside the native driver.
            workspace = Workspace(f"-d {theirs} --cbify {ACTIONS} --cb_explore_adf --squarecb --quiet")
            reward = 1 - workspace.get_sum_loss() / workspace.get_weighted_examples()
            workspace.finish()
            return float(reward)

        (seconds, result), (peer_seconds, reward) = race(
            partial(command, "allocate", ours, "--label", "label"), peer
        )
    note = f"mean reward {result['mean_reward']:.3f}, peer {reward:.3f}"
    show(work, seconds, {"Vowpal Wabbit": peer_seconds}, "s", 2, note)


def allocate_speed() -> None:
    against_squarecb(digits(11_000), "`allocate`, 11,000 rows of 16 columns and 10 actions")


def allocate_memory() -> None:
    with tempfile.TemporaryDirectory() as folder:
        for rows in (100_000, 1_000_000):
            digits(rows).to_csv(path := Path(folder, "rows.csv"), index=False)
            footprint(f"`allocate`, {rows:,} rows", "allocate", path, "--label", "label")


ROWS = [allocate_speed, allocate_memory]
