import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bfcox
from bfcox.base.files import shipped
from bfcox.literature.pooling.methods import compute_log_predictive
from bfcox.priors.subfield_names import SUBFIELDS


@pytest.fixture(scope="module")
def listed():
    return {entry.name: entry for entry in bfcox.named_priors().priors}


def test_published_priors_are_kept_apart_from_mined_ones(cli):
    entries = cli("priors", "--json").json["priors"]
    assert {entry["name"]: entry["spec"] for entry in entries if entry["kind"] == "published"} == {
        "default": "normal(0, 1)",
        "paper-psychiatry": "normal(0, 0.915)",
        "paper-gastroenterology": "normal(0, 1.079)",
        "cochrane": "t(0, 0.13, 2)",
    }
    mined = [entry["name"] for entry in entries if entry["kind"] == "mined"]
    assert mined == ["trials", "all", *SUBFIELDS]
    assert "convenience sample" in cli("priors").out


def test_every_name_is_a_prior(listed):
    for name, entry in listed.items():
        assert bfcox.prior(name.upper()) == bfcox.prior(entry.spec)
    assert bfcox.prior("Haematology").name == "hematology"
    assert bfcox.prior("cochrane").logpdf(0.3) == pytest.approx(stats.t.logpdf(0.3, 2, 0, 0.13))


def test_command_line_plots_and_saves(cli, tmp_path):
    assert cli("priors", "--plot", tmp_path / "all.svg").status == 0
    assert "paper-psychiatry" in (tmp_path / "all.svg").read_text()
    assert cli("priors", "trials", "-o", tmp_path / "prior.json").status == 0
    assert bfcox.prior(tmp_path / "prior.json") == bfcox.prior("trials")
    assert cli("priors", "-o", tmp_path / "none.json").status == 2


def test_small_subfields_are_marked_and_borrow(listed):
    for name in SUBFIELDS:
        record = listed[name].provenance
        assert record["borrowed"] == max(0, 100 - record["studies"])
        assert record["few_studies"] == ("too few" in listed[name].source)


@pytest.mark.parametrize("name", ["trials", "oncology", "psychiatry"])
def test_provenance_is_enough_to_repeat_a_mined_prior(listed, name):
    record = listed[name].provenance
    repeated = bfcox.elicit(
        shipped("corpus") / record["source"],
        subfield="all" if name == "trials" else name,
        pooling=record["pooling"],
        min_studies=record["min_studies"],
        bootstrap=0,
        **record["filters"],
    )
    assert repeated.prior.weights == pytest.approx(listed[name].prior.weights, abs=1e-5)


def test_the_corpus_quotes_no_paper():
    corpus = pd.read_csv(shipped("corpus") / "estimates.csv", dtype=str)
    assert not {"title", "matched", "abstract"} & set(corpus.columns)


def test_trials_predicts_phase_3_comparisons_that_it_has_not_seen(listed, shared):
    key = pd.read_csv(shared / "data/survival/oncology/kmdata_key.csv", dtype={"PubMedID": str})
    corpus = pd.read_csv(shipped("corpus") / "estimates.csv", dtype=str)
    held_out_ids = set(listed["trials"].provenance["filters"]["exclude"])
    assert len(held_out_ids) >= 37
    assert set(corpus.id[corpus.pmid.isin(key.PubMedID.dropna())]) <= held_out_ids

    def compute_score(name):
        b, se = key.loghr_efron.to_numpy(), key.se_efron.to_numpy()
        return np.mean(compute_log_predictive(bfcox.prior(name), b, se))

    assert compute_score("default") == pytest.approx(-0.987, abs=5e-4)
    assert compute_score("trials") >= -0.45
