"""`regretta simulate`, `regretta bound`, `regretta reproduce`, and what every report must do."""

import re
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

import pytest
from conftest import ROOT, call, demands, market, read, refusal, run, stream, write

import regretta


def test_the_samples_are_the_trials_and_each_can_be_replayed():
    result = run("simulate", "--trials", 200, "--samples", "s.csv")
    samples = read("s.csv")
    assert result["regret"]["mean"] == pytest.approx(samples.regret.mean())
    assert result["regret"]["quantile"] == samples.regret.sort_values().iloc[189]
    assert result["certificate"]["median"] == samples.certificate.median()
    assert run("simulate", "--replay", 77)["regret"] == samples.regret[77]


def test_a_quantile_that_the_trials_cannot_resolve_is_marked():
    assert run("simulate", "--trials", 100, "--delta", 0.001)["regret"]["quantile"] is None
    assert "unresolved" in call("simulate", "--trials", 100, "--delta", 0.001).stdout


def test_the_documented_scenario_runs():
    (text,) = re.findall(
        r"```toml\n(.*?)```", (ROOT / "docs/simulate.md").read_text(encoding="utf-8"), re.DOTALL
    )
    assert run("simulate", write("s.toml", text), "--trials", 100)["violation"]["quantile"] >= 0


@pytest.mark.parametrize(
    "text, cause",
    [
        ("horizon = 10\ntrails = 5", "line 2"),
        ("version = 2", "version"),
        ("dimension = 1000000000", "dimension must be"),
        ("[noise]\nscale = nan", "noise must be"),
        ("[[constraints.given]]\nnormal = [1]\nlimit = -2", "infeasible"),
    ],
)
def test_a_bad_scenario_is_refused(text, cause):
    assert cause in refusal("simulate", write("s.toml", text))


def test_constraints_get_a_learner_with_a_guarantee_by_default():
    result = run("simulate", write("s.toml", "trials = 10\n[constraints]"))
    assert result["scenario"]["learner"]["name"] == "drift-plus-penalty"


def test_bound_answers_the_inverse_question():
    rounds = run("bound", "--average-regret", 0.01)["rounds_needed"]["damped"]
    enough, too_few = (
        run("bound", "--horizon", each)["bounds"]["damped"]["value"] / each for each in (rounds, rounds - 1)
    )
    assert enough <= 0.01 < too_few
    assert "no such loss" in refusal("bound", "--strong-convexity", 10)


def test_reproduce_writes_every_panel_in_every_form():
    run("reproduce", "--out", "paper", "--trials", 100)
    assert [len(list(Path("paper").glob(f"*.{kind}"))) for kind in ("svg", "png", "csv")] == [11, 11, 11]
    assert all(ElementTree.parse(path).getroot().tag.endswith("svg") for path in Path("paper").glob("*.svg"))
    assert Page("paper/index.html").tags.count("svg") == 11


class Page(HTMLParser):
    """A report, which must load nothing from elsewhere."""

    def __init__(self, path):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(Path(path).read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        assert not any(name in ("src", "href") or name.startswith("on") for name, _ in attributes)
        self.tags.append(tag)

    def handle_data(self, data):
        self.text += data


def test_the_median_of_certificates_is_not_stated_as_a_bound():
    scenario = write("s.toml", 'trials = 200\n[losses]\ncosts = "independent"\n[noise]\nscale = 0.0')
    result = run("simulate", scenario, "--report", "r.html")
    assert result["certificate"]["median"] < result["regret"]["quantile"]
    for text in (Page("r.html").text, repr(regretta.simulate(scenario).certificate)):
        assert "each trial's own C0 holds with certainty" in text
        assert not re.search(r"at most \S+ with [^(]*\(C\d\)", text)


MARKUP = '=<script>alert("$x$")</script>&'


@pytest.mark.parametrize(
    "command, frame, flags",
    [
        ("learn", stream(50).rename(columns={"a": MARKUP}), ["--target", "y"]),
        ("portfolio", market(50).rename(columns={"oil": MARKUP}), ["--decisions", "d.csv"]),
        ("provision", demands(50).rename(columns={"load": MARKUP}), []),
    ],
)
def test_markup_in_a_column_name_stays_text(command, frame, flags):
    call(command, write("rows.csv", frame), *flags, "--report", "r.html")
    page = Page("r.html")
    assert MARKUP in page.text and "script" not in page.tags and "svg" in page.tags
    if "--decisions" in flags:
        assert "'" + MARKUP in read("d.csv").columns
