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

    def peer(flags: str) -> float:
        workspace = Workspace(f"{flags} --cb_explore_adf --squarecb --quiet")
        reward = 1 - workspace.get_sum_loss() / workspace.get_weighted_examples()
        workspace.finish()
        return float(reward)

    with tempfile.TemporaryDirectory() as folder:
        ours, labelled, logged = (Path(folder, name) for name in ("ours", "labelled", "logged"))
        frame.to_csv(ours, index=False)
        features = " ".join(f"x{index}:%d" for index in range(FEATURES))
        contexts = [features % tuple(row) for row in frame.drop(columns="label").to_numpy()]
        rows = list(zip(frame.label, contexts, strict=True))
        labelled.write_text("".join(f"{label} | {context}\n" for label, context in rows))
        logged.write_text("".join(adf_round(index, *row) for index, row in enumerate(rows)))
        (seconds, result), (adf_seconds, _), (cbify_seconds, reward) = race(
            partial(command, "allocate", ours, "--label", "label"),
            partial(peer, f"-d {logged} -q sa"),
            # --cbify draws the actions inside the native driver, and parses one line a round.
            partial(peer, f"-d {labelled} --cbify {ACTIONS}"),
        )
    note = f"mean reward {result['mean_reward']:.3f}, peer {reward:.3f}"
    show(work, seconds, {"Vowpal Wabbit, its own format": adf_seconds}, "s", 2)
    show(work, seconds, {"Vowpal Wabbit, `--cbify`": cbify_seconds}, "s", 2, note)


def adf_round(index: int, label: int, context: str) -> str:
    """A round as a live Vowpal Wabbit is given it: the context, and a line for each action."""
    lines = [f"|a action{action}" for action in range(1, ACTIONS + 1)]
    drawn = index % ACTIONS
    lines[drawn] = f"0:{int(drawn + 1 != label)}:{1 / ACTIONS} {lines[drawn]}"
    return "\n".join([f"shared |s {context}", *lines, "\n"])


def allocate_speed() -> None:
    against_squarecb(digits(11_000), "`allocate`, 11,000 rows of 16 columns and 10 actions")


def allocate_memory() -> None:
    with tempfile.TemporaryDirectory() as folder:
        for rows in (100_000, 1_000_000):
            digits(rows).to_csv(path := Path(folder, "rows.csv"), index=False)
            footprint(f"`allocate`, {rows:,} rows", "allocate", path, "--label", "label")


ROWS = [allocate_speed, allocate_memory]
