"""A summary and `-h` show what most users need, and `--details` and `--help` the rest."""

import re

import pytest
from conftest import ROOT, call

RUNS = [
    "learn sales.csv --target revenue --interval 0.9",
    "combine forecasts.csv --target load",
    "allocate patients.csv --rewards treat,wait --baseline wait",
    "audit checkout.csv --action page --reward bought --probability 1/3",
    "portfolio prices.csv --max-cvar 0.015",
    "provision load.csv --demand requests --period 1d --max-demand 300",
]
JARGON = r"\([CIS]\d+\)|trivial bound|solver's"


@pytest.mark.parametrize("words", RUNS)
def test_the_names_of_proofs_wait_for_details(words):
    command, name, *flags = words.split()
    short, long = (
        call(command, ROOT / "examples/data" / name, *flags, *more).stdout for more in ([], ["--details"])
    )
    assert short and not re.search(JARGON, short)
    assert long.startswith(short.rstrip()) and re.search(JARGON, long)


@pytest.mark.parametrize(
    "command", ["learn", "combine", "allocate", "audit", "portfolio", "provision", "simulate", "serve learn"]
)
def test_the_short_help_leaves_out_the_rare_flags(command):
    few, every = (
        set(re.findall(r"^ +(--[\w-]+)", call(*command.split(), flag).stdout, re.MULTILINE))
        for flag in ("-h", "--help")
    )
    assert few < every and 8 <= len(few) <= 24
