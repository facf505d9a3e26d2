"""The code in the README and the docs runs and prints what they show, and their links lead to every page."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import COMMAND, ROOT, write

PAGES = {
    path: path.read_text(encoding="utf-8")
    for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
}


def blocks(language):
    """Each block of code, with the output that is shown right under it."""
    pattern = rf"```{language}\n((?:(?!```).)*)```(?:\n+```text\n(.*?)```)?"
    return [
        pytest.param(code, shown, id=str(path.relative_to(ROOT).with_suffix("")).removeprefix("docs/"))
        for path, text in PAGES.items()
        for code, shown in re.findall(pattern, text, re.DOTALL)
        if "regretta" in code and "cargo" not in code
    ]


def check_output(arguments, shown):
    """What is shown may leave out lines of the output."""
    shutil.copytree(ROOT / "examples/data", ".", dirs_exist_ok=True)
    Path("bin").mkdir()
    Path(write("bin/regretta", f'#!/bin/sh\nexec {shlex.join(COMMAND)} "$@"\n')).chmod(0o755)
    environment = {**os.environ, "PATH": f"{Path('bin').resolve()}:{os.environ['PATH']}"}
    done = subprocess.run(
        arguments, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )
    assert done.returncode == 0 and done.stdout, done.stdout
    printed = map(str.rstrip, done.stdout.splitlines())
    assert all(line.rstrip() in printed for line in shown.splitlines() if line), done.stdout


@pytest.mark.parametrize(("code", "shown"), blocks("python"))
def test_the_python_prints_what_is_shown(code, shown):
    check_output([sys.executable, write("example.py", code)], shown)


@pytest.mark.parametrize(("code", "shown"), blocks("sh"))
def test_the_commands_print_what_is_shown(code, shown):
    check_output(["bash", "-e", "-c", code], shown)


def test_the_links_lead_somewhere():
    broken = []
    for path, text in PAGES.items():
        for name, _, anchor in (link.partition("#") for link in re.findall(r"\]\((\S+?)\)", text)):
            target = (path.parent / name).resolve() if name else path
            headings = re.findall(r"^#+ (.*)", PAGES.get(target, ""), re.MULTILINE)
            anchors = [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
            if not target.exists() or anchor not in ["", *anchors]:
                broken.append(f"{path.relative_to(ROOT)}: {name}#{anchor}")
    assert not broken, "\n".join(broken)


def test_every_page_can_be_reached_from_the_readme():
    reached = [ROOT / "README.md"]
    for path in reached:
        names = re.findall(r"\]\(([^#\s)]+)", PAGES[path])
        reached += {(path.parent / name).resolve() for name in names} & set(PAGES) - set(reached)
    assert set(reached) == set(PAGES)
