"""Run the examples in the docs, and the worked scripts."""

import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

from tests.examples import BLOCK, is_printed, run_examples

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
PAGES_WITH_LINKS = [*PAGES, ROOT / "CHANGELOG.md", ROOT / "corpus" / "README.md"]


@pytest.mark.parametrize(
    "page", [p for p in PAGES if BLOCK.search(p.read_text("utf-8"))], ids=lambda p: p.name
)
def test_examples_run_and_print_what_the_page_shows(page, tmp_path, monkeypatch, capfd):
    run_examples(page.read_text("utf-8"), tmp_path, monkeypatch, capfd)


def test_an_expected_line_may_differ_only_in_spacing_and_ellipses():
    printed = ["  BF10    134 (log 4.8946)"]
    assert is_printed("BF10 134 (log 4.8946)", printed)
    assert is_printed("BF10 134 (log ...)", printed)
    assert not is_printed("BF10 134", printed)
    assert not is_printed("BF10 135 (log ...)", printed)


def read_prose(page):
    return re.sub(r"^```.*?^```$", "", page.read_text("utf-8"), flags=re.MULTILINE | re.DOTALL)


def list_anchors(page):
    """The names that GitHub gives to a page's headings."""
    headings = re.findall(r"^#+ (.+)$", read_prose(page), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES_WITH_LINKS, ids=lambda page: str(page.relative_to(ROOT)))
def test_link_targets_exist(page):
    broken = []
    for link in re.findall(r'(?:\]\(|src=")(?!https?:)([^)"]+)', read_prose(page)):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        if not target.exists() or (anchor and anchor not in list_anchors(target)):
            broken.append(link)
    assert broken == []


def test_the_commands_of_the_validation_page_select_tests():
    commands = re.findall(r"`pytest ([^`]+)`", read_prose(ROOT / "docs" / "validation.md"))
    assert commands
    for command in commands:
        path = ROOT / re.search(r"tests/\S+", command)[0]
        files = path.rglob("test_*.py") if path.is_dir() else [path]
        names = [name for f in files for name in re.findall(r"def test_\w+", f.read_text("utf-8"))]
        for word in set(re.findall(r"\w+", command.partition(" -k ")[2])) - {"or"}:
            assert any(word in name for name in names), command


@pytest.mark.parametrize("script", ["elicit_prior", "monitor_trial", "analyse_sensitivity"])
def test_worked_scripts_run_and_draw(script, tmp_path):
    subprocess.run([sys.executable, ROOT / "scripts" / f"{script}.py"], cwd=tmp_path, check=True)
    assert list(tmp_path.rglob("*.png"))


def test_the_page_of_options_is_what_the_declarations_give():
    script = runpy.run_path(str(ROOT / "scripts" / "write_reference.py"))
    assert script["PAGE"].read_text("utf-8") == script["format_page"](), (
        "run scripts/write_reference.py"
    )
