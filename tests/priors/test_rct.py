import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bfcox
from bfcox.base.files import shipped
from bfcox.literature.pooling.methods import compute_log_predictive
from bfcox.priors.sized import load_rct_record
from bfcox.priors.spec import parse_prior_list


def test_the_released_distribution_never_changes():
    mixture = load_rct_record()["mixture"]
    assert mixture["exponent"] == 0.8986324260300003
    assert mixture["typical_events"] == 161.60491676954246
    assert mixture["event_range"] == [3.4765434340225503, 5536.819805251432]
    assert bfcox.prior("rct(300)").spec() == (
        "0.011031 * normal(0, 0.0378664) + 0.019809 * normal(0, 0.0535431)"
        " + 0.043631 * normal(0, 0.0757327) + 0.103155 * normal(0, 0.107086)"
        " + 0.11081 * normal(0, 0.151465) + 0.145313 * normal(0, 0.214172)"
        " + 0.48648 * normal(0, 0.302931) + 0.073037 * normal(0, 0.42842)"
        " + 0.005694 * normal(0, 0.605862) + 0.000728 * normal(0, 0.85684)"
        " + 0.000194 * normal(0, 1.21172) + 7.8e-05 * normal(0, 1.7136)"
        " + 4e-05 * normal(0, 2.42345)"
    )
    assert bfcox.prior("rct(6000)") == bfcox.prior("rct(1e9)")


def test_the_provenance_is_enough_to_repeat_it():
    record = load_rct_record()["provenance"]
    repeated = bfcox.elicit(
        shipped("corpus") / record["source"],
        subfield="all",
        pooling=record["pooling"],
        events=500,
        bootstrap=0,
        **record["filters"],
    ).prior
    beta = np.linspace(-1, 1, 21)
    assert repeated.logpdf(beta) == pytest.approx(bfcox.prior("rct(500)").logpdf(beta), abs=2e-3)


@pytest.mark.parametrize("events", [20, 300, 5000])
def test_it_has_no_spike_at_no_effect(events):
    """At 0 it is less than twice as dense as the Normal of the same SD."""
    prior = bfcox.prior(f"rct({events})")
    assert np.exp(prior.logpdf(0)) < 2 * stats.norm.pdf(0, 0, prior.sd)


def test_it_is_accepted_wherever_a_prior_is(cli, tmp_path):
    alone = bfcox.prior("RCT( 300 )")
    assert parse_prior_list("rct(300), cochrane")[0] == alone
    mixed = bfcox.prior("0.8 * rct(300) + 0.2 * normal(0, 1)")
    assert mixed.sd**2 == pytest.approx(0.8 * alone.sd**2 + 0.2)
    assert cli("priors", "rct(300)", "-o", tmp_path / "prior.json").status == 0
    assert bfcox.prior(tmp_path / "prior.json") == alone
    assert "rct(EVENTS)" in cli("priors").out
    (tmp_path / "plan.toml").write_text('prior = "rct(300)"\n')
    planned = cli("test", "--hr", 0.75, "--ci", "0.6,0.94", "--plan", tmp_path / "plan.toml")
    assert "rct(300)" in planned.out


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("rct", "as in rct"),
        ("rct(0.75)", "events that the trial plans"),
        ("rct(nan)", "events that the trial plans"),
        ("rct(1,200)", "no thousands separator"),
        ("rct(EVENTS)", "not a number"),
    ],
)
def test_bad_events(spec, message):
    with pytest.raises(bfcox.InputError, match=message):
        bfcox.prior(spec)


def test_its_score_on_comparisons_that_it_has_not_seen(shared):
    key = pd.read_csv(shared / "data/survival/oncology/kmdata_key.csv", dtype={"PubMedID": str})
    corpus = pd.read_csv(shipped("corpus") / "estimates.csv", dtype=str)
    numbers = "|".join(key.TrialRegistration.dropna().str.findall(r"NCT\d{8}").sum())
    is_seen = corpus.pmid.isin(key.PubMedID.dropna()) | corpus.registry_id.str.contains(numbers)
    assert set(corpus.id[is_seen]) <= set(load_rct_record()["provenance"]["filters"]["exclude"])
    scores = [
        compute_log_predictive(bfcox.prior(f"rct({row.events})"), row.loghr_efron, row.se_efron)
        for row in key.itertuples()
    ]
    assert np.mean(scores) == pytest.approx(-0.294, abs=5e-4)
