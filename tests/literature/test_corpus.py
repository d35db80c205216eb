import json
import subprocess
import sys
from pathlib import Path

import pandas as pd

import bfcox
from bfcox.base.files import shipped
from bfcox.priors.stored import load_priors

SCRIPT = Path(__file__).parents[2] / "scripts/rebuild_corpus.py"


def test_released_names_keep_their_distributions():
    released = json.loads((Path(__file__).parents[1] / "stored/named_priors_v1.json").read_text())
    assert len(released) == 15
    for name, spec in released.items():
        assert bfcox.prior(name) == bfcox.prior(spec), name


def test_rebuilding_never_replaces_the_released_priors():
    command = [sys.executable, SCRIPT, "absent.csv", "--folder", shipped("corpus")]
    assert "must stay" in subprocess.run(command, capture_output=True, text=True).stderr


def test_rebuilding_holds_papers_out_of_trials_and_ships_no_text(tmp_path):
    sentence = "Patients were randomly assigned. Mortality fell (HR 0.50, 95% CI 0.25-1.00)."
    papers = {"pmid": [11, 12, 13], "title": ["One", "Two & three.", "Four"], "abstract": sentence}
    pd.DataFrame(papers).to_csv(tmp_path / "abstracts.csv", index=False)
    (tmp_path / "key.csv").write_text("PubMedID,Title\n11,Other\n99,TWO AND THREE\n")
    options = ["--hold-out", "key.csv", "--folder", "built"]
    subprocess.run([sys.executable, SCRIPT, "abstracts.csv", *options], cwd=tmp_path, check=True)

    (trials, record), (_, whole) = load_priors(tmp_path / "built/priors.json")
    assert (trials.name, record["filters"]["exclude"]) == ("trials", ["pmid:11", "pmid:12"])
    assert (record["studies"], whole["studies"]) == (1, 3)
    written = (tmp_path / "built/estimates.csv").read_text()
    assert "Four" not in written
    assert "95% CI" not in written
