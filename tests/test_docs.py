"""The code in the README and the docs runs, and their links lead somewhere."""

import re
import shlex
import subprocess
import sys

import pytest
from conftest import ROOT, call, demands, market, stream, write

PAGES = {
    path: path.read_text(encoding="utf-8") for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
}


def blocks(language):
    return [
        pytest.param(code, id=path.stem)
        for path, text in PAGES.items()
        for code in re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)
        if "regretta" in code
    ]


@pytest.mark.parametrize("code", blocks("python"))
def test_the_python_runs(code):
    assert subprocess.check_output([sys.executable, write("example.py", code)])


@pytest.mark.parametrize("code", blocks("sh"))
def test_the_commands_run(code):
    rows, prices = stream(200), market(300)
    write("sales.csv", rows.rename(columns={"y": "revenue", "c": "id"}))
    write("mail.csv", rows.assign(kind=rows.pop("label").map({0: "ham", 1: "spam"})))
    write("inbox.csv", rows)
    write("prices.csv", prices)
    write("relatives.csv", prices.set_index("date").pct_change()[1:] + 1)
    write("load.csv", demands(900).rename(columns={"load": "requests"}).assign(servers=200))
    write("log.csv", "x1,g1\n0,-1\n0.5,0.2\n")
    for line in code.splitlines():
        done = call(*shlex.split(line.replace("reproduce", "reproduce --trials 100"), comments=True)[1:])
        assert done.returncode == 0 and done.stdout, (line, done.stderr)


def test_the_links_lead_somewhere():
    for path, text in PAGES.items():
        for name, _, anchor in (link.partition("#") for link in re.findall(r"\]\((\S+?)\)", text)):
            target = (path.parent / name).resolve() if name else path
            headings = re.findall(r"^#+ (.*)", PAGES.get(target, ""), re.MULTILINE)
            anchors = [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
            assert target.exists() and anchor in ["", *anchors], (path.name, name, anchor)
