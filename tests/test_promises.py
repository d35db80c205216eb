"""Programs that follow a release's manual keep working, and its priors keep their distributions.

The files that a release stored are in tests/stored, and are opened beside their readers' tests.
"""

import json
import subprocess
import sys
from pathlib import Path

import pytest

import bfcox
from tests.examples import BLOCK, run_examples

LAST_RELEASE = "43484c9"
PREVIOUS_RELEASE = "1475106"
# Every page of the last release that has examples. Of the previous release, the pages with calls
# that the last one does not repeat, such as a design from a version 1 plan.
PAGES = {
    LAST_RELEASE: (
        "README.md",
        "docs/adjusted.md",
        "docs/case-study.md",
        "docs/committee.md",
        "docs/data.md",
        "docs/design.md",
        "docs/first-analysis.md",
        "docs/meta-analysis.md",
        "docs/methods-sampling.md",
        "docs/mining.md",
        "docs/models.md",
        "docs/priors.md",
        "docs/sensitivity.md",
        "docs/shapes.md",
        "docs/stopping.md",
    ),
    PREVIOUS_RELEASE: (
        "docs/literature-methods.md",
        "docs/mining.md",
        "docs/tutorial-monitoring.md",
        "docs/tutorial-sensitivity.md",
    ),
}


def read_released_file(release, path):
    command = ["git", "-C", Path(__file__).parent, "show", f"{release}:{path}"]
    process = subprocess.run(command, capture_output=True, encoding="utf-8")
    if process.returncode:
        pytest.skip("this copy lacks the project's git history")
    return process.stdout


@pytest.mark.parametrize(
    ("release", "page"), [(release, page) for release, pages in PAGES.items() for page in pages]
)
def test_the_released_examples_still_run(release, page, tmp_path, monkeypatch, capfd):
    text = read_released_file(release, page)
    assert BLOCK.search(text)
    run_examples(text, tmp_path, monkeypatch, capfd, compare=False)


@pytest.mark.parametrize("script", ["elicit_prior", "monitor_trial", "analyse_sensitivity"])
def test_the_released_scripts_still_run(script, tmp_path):
    code = read_released_file(LAST_RELEASE, f"scripts/{script}.py")
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)
    assert list(tmp_path.rglob("*.png"))


@pytest.mark.parametrize("release", [LAST_RELEASE, PREVIOUS_RELEASE])
def test_each_released_mined_prior_keeps_its_distribution(release):
    entries = json.loads(read_released_file(release, "corpus/priors.json"))["priors"]
    assert entries
    for entry in entries:
        assert bfcox.prior(entry["name"]).spec() == bfcox.prior(entry["spec"]).spec()


def test_the_released_published_and_rct_priors_keep_their_distributions():
    """The stored sizes of `rct` include one beyond each end of the range that it was fitted to."""
    path = Path(__file__).parent / "stored" / f"named_priors_{LAST_RELEASE}.json"
    expected_specs = json.loads(path.read_text("utf-8"))
    assert len(expected_specs) == 10
    for name, expected_spec in expected_specs.items():
        assert bfcox.prior(name).spec() == bfcox.prior(expected_spec).spec(), name
