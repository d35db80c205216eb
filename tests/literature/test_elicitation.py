"""The estimates here are simulated."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bfcox


def make_table(b, se=0.2, **columns):
    half = stats.norm.ppf(0.975) * np.asarray(se)
    b = np.asarray(b, dtype=float)
    limits = {"hr": np.exp(b), "lower": np.exp(b - half), "upper": np.exp(b + half)}
    return pd.DataFrame({"id": [f"s{i}" for i in range(len(b))], **limits, **columns})


def compute_expected_sd(frame):
    b, se = np.log(frame.hr), np.log(frame.upper / frame.lower) / (2 * stats.norm.ppf(0.975))
    return np.sqrt(2 * np.sum(199 * se**2 + 200 * b**2) / (400 * len(frame) - 1))


@pytest.fixture(scope="module")
def studies():
    rng = np.random.default_rng(0)
    return make_table(
        np.r_[rng.normal(0, 0.5, 114), 2, -2, 2, -2, 2, -2],
        subfields=["oncology"] * 60 + ["Oncology; hematology"] * 10 + [""] * 44 + ["pulmonary"] * 6,
        year=np.arange(120) % 20 + 2000,
        randomised=np.arange(120) % 2 == 0,
        cox=np.arange(120) % 3 == 0,
        title=["Aspirin (low dose)", "Anti-aspirin", "Statins"] * 40,
    )


def elicit_first_prior(frame, **options):
    return bfcox.elicit(frame, **{"subfield": "all", "bootstrap": 0, **options}).priors[0]


def test_a_prior_for_the_whole_and_for_each_subfield(studies):
    priors = bfcox.elicit(studies, bootstrap=0).priors
    counts = [("all", 120), ("hematology", 10), ("oncology", 70), ("pulmonary", 6)]
    assert [(pooled.name, pooled.studies) for pooled in priors] == counts
    assert priors[0].sd == pytest.approx(compute_expected_sd(studies), rel=1e-12)
    assert priors[2].sd == pytest.approx(compute_expected_sd(studies[:70]), rel=1e-12)


@pytest.mark.parametrize(
    ("options", "query"),
    [
        ({"years": "2005-2014"}, "2005 <= year <= 2014"),
        ({"design": "randomized"}, "randomised"),
        ({"design": "other", "years": (2002, None)}, "not randomised and year >= 2002"),
        ({"cox_only": True}, "cox"),
        ({"keyword": "ASPIRIN"}, "title != 'Statins'"),
        ({"keyword": ["aspirin (low", "statin"]}, "title != 'Anti-aspirin'"),
        ({"exclude": "s119,S3"}, "id not in ['s119', 's3']"),
    ],
)
def test_filters(studies, options, query):
    assert elicit_first_prior(studies, **options).sd == pytest.approx(
        compute_expected_sd(studies.query(query)), rel=1e-12
    )


def test_a_small_subfield_borrows_from_the_corpus_and_is_flagged(studies):
    result = bfcox.elicit(studies, subfield="Pulmonary and Respiratory Medicine")
    (pooled,) = result.priors
    subfield_sd, corpus_sd = compute_expected_sd(studies[114:]), compute_expected_sd(studies)
    assert (pooled.studies, pooled.borrowed, pooled.few_studies) == (6, 24, True)
    assert pooled.sd == pytest.approx(
        np.sqrt((6 * subfield_sd**2 + 24 * corpus_sd**2) / 30), rel=1e-3
    )
    assert (
        pooled.unborrowed_sd == elicit_first_prior(studies, subfield="pulmonary", min_studies=0).sd
    )
    assert pooled.unborrowed_sd == pytest.approx(subfield_sd)
    assert "pulmonary: too few studies" in str(result)


def test_a_subfield_borrows_only_from_what_the_filters_admit(studies):
    trials = studies[studies.randomised]
    filtered = elicit_first_prior(studies, subfield="pulmonary", design="randomised")
    assert filtered.sd == pytest.approx(elicit_first_prior(trials, subfield="pulmonary").sd)


@pytest.mark.parametrize("pooling", ["paper", "mixture"])
def test_one_study_gives_a_flagged_prior_without_interval_or_scores(pooling):
    result = bfcox.elicit(make_table([0.5]), pooling=pooling)
    (pooled,) = json.loads(json.dumps(result.to_dict(), allow_nan=False))["priors"]
    assert (pooled["few_studies"], pooled["sd_interval"], pooled["scores"]) == (True, None, None)
    assert "too few studies for a well-founded prior" in str(result)


def test_a_paper_with_many_estimates_counts_once(studies):
    repeated = pd.concat([studies, *[studies[-1:]] * 50])
    for pooling in "paper", "mixture":
        actual, expected = (
            elicit_first_prior(frame, pooling=pooling, bootstrap=20)
            for frame in (repeated, studies)
        )
        assert actual.studies == 120
        assert actual.sd_interval == pytest.approx(expected.sd_interval, rel=1e-4)
        assert vars(actual.scores) == pytest.approx(vars(expected.scores), rel=1e-4)


def test_bootstrap_interval_agrees_with_the_chi_square_one():
    b = stats.norm.ppf((np.arange(400) + 0.5) / 400, 0, 0.7)
    pooled = elicit_first_prior(make_table(b, se=1e-4), bootstrap=2000)
    exact = pooled.sd * np.sqrt(np.array(stats.chi2.interval(0.95, 400)) / 400)
    assert pooled.sd_interval == pytest.approx(exact, rel=0.01)


def test_scores_are_of_studies_left_out():
    frame = make_table([0.1, -0.3, 0.5, 1.4, -0.8])
    b = np.log(frame.hr)
    left_out = [
        stats.norm.logpdf(b[i], 0, np.hypot(compute_expected_sd(frame.drop(i)), 0.2))
        for i in range(5)
    ]
    scores = elicit_first_prior(frame).scores
    assert scores.paper == pytest.approx(np.mean(left_out))
    assert scores.standard_normal == pytest.approx(stats.norm.logpdf(b, 0, np.hypot(1, 0.2)).mean())


def test_influential_studies_are_those_of_a_full_search():
    rng = np.random.default_rng(3)
    frame = make_table(0.4 * rng.standard_t(3, 60), se=rng.uniform(0.05, 0.6, 60))
    without = pd.Series({frame.id[i]: compute_expected_sd(frame.drop(i)) for i in range(60)})
    expected = without[(without - compute_expected_sd(frame)).abs().nlargest(5).index]
    actual = {study.id: study.sd_without for study in elicit_first_prior(frame).influential}
    assert list(actual) == list(expected.index)
    assert actual == pytest.approx(expected.to_dict())


@pytest.mark.parametrize("pooling", ["paper", "mixture"])
def test_the_saved_prior_is_the_one_reported(studies, cli, tmp_path, pooling):
    source, saved = tmp_path / "estimates.csv", tmp_path / "prior.json"
    studies.to_csv(source, index=False)
    command = "elicit", source, "--pooling", pooling, "--bootstrap", 30, "-o", saved, "--json"
    whole, _, oncology, _ = cli(*command).json["priors"]
    assert bfcox.prior(saved).spec() == whole["spec"]
    assert bfcox.prior(f"{saved}#oncology").sd == oncology["sd"]
    assert cli(*command, "--subfield", "oncology").json["priors"] == [oncology]
    assert bfcox.prior(saved).spec() == oncology["spec"]
    (entry,) = json.loads(saved.read_text())["priors"]
    assert (entry["provenance"]["studies"], entry["provenance"]["source"]) == (70, "estimates.csv")


def test_from_abstracts_to_a_prior(tmp_path):
    texts = ["Cox HR 0.50 (95% CI 0.25-1.00)", "Cox HR 2.0 (95% CI 1.0-4.0)", "Cox HR 3 (1.5-6.0)"]
    pd.DataFrame({"abstract": texts}).to_csv(tmp_path / "abstracts.csv", index=False)
    prior = bfcox.prior(bfcox.elicit(bfcox.mine(tmp_path / "abstracts.csv")))
    assert prior.sd == pytest.approx(
        compute_expected_sd(make_table(np.log([0.5, 2]), np.log(2) / 1.959964))
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"subfield": "oncolgy"}, "Did you mean 'oncology'"),
        ({"subfield": "neurology"}, "No study is in the subfield 'neurology'"),
        ({"subfield": "neurology", "design": "other"}, "No study that passes the filters is in"),
        ({"keyword": "spirin"}, "None of the 120 studies passes"),
        ({"pooling": "mean"}, "paper, mixture"),
        ({"poling": "paper"}, "Did you mean 'pooling'"),
        ({"exclude": "s999"}, "names no paper"),
        ({"bootstrap": 10**9}, "the limit is"),
        ({"runs": 10}, '`runs` needs `analysis="sample-sizes"`'),
        ({"analysis": "funnel", "seed": 1}, "`seed` has no effect"),
        ({"cox_only": "no"}, "true or false"),
        ({"analysis": "funnel", "output": "prior.json"}, "`output` is for priors"),
        ({"analysis": "comparison"}, "`against`"),
        ({"analysis": "retention"}, "column 'journal'"),
    ],
)
def test_bad_options(studies, options, message):
    with pytest.raises(bfcox.InputError, match=message):
        bfcox.elicit(studies, **options)


@pytest.mark.parametrize("option", [{"keyword": "x"}, {"years": 2020}, {"design": "other"}])
def test_a_filter_needs_its_column(option):
    with pytest.raises(bfcox.InputError, match="which is empty here"):
        bfcox.elicit(make_table([0.1, 0.2]), **option)


def test_studies_of_unknown_year_are_counted_separately():
    result = bfcox.elicit(make_table([0.1, 0.2, 0.3], year=[2001, 1990, None]), years="2000-")
    assert (result.priors[0].studies, result.unknown_year) == (1, 1)
    assert "unknown year, left out: 1" in str(result)


def test_nothing_to_pool_and_no_overwriting(tmp_path):
    path = tmp_path / "estimates.csv"
    make_table([0.1], excluded="retracted").to_csv(path)
    with pytest.raises(bfcox.InputError, match=r"no valid estimate.*1 retracted"):
        bfcox.elicit(path)
    with pytest.raises(bfcox.InputError, match="no valid estimate"):
        bfcox.elicit(make_table([]))
    with pytest.raises(bfcox.InputError, match="is an input"):
        bfcox.elicit(path, path)


@pytest.mark.parametrize("pooling", ["mixture", "selection"])
@pytest.mark.parametrize(
    ("b", "se"),
    [(np.log([0.66, 0.88, 0.79, 0.87]), 0.09), ([0.03, -0.06, 0.09, 0.0], 0.1), ([-0.2], 0.1)],
)
def test_a_mixture_of_a_few_studies_is_not_far_wider_than_they_allow(pooling, b, se):
    result = bfcox.elicit(make_table(b, se), pooling=pooling)
    assert result.priors[0].sd < 1.5 * np.sqrt(np.mean(np.square(b)) + se**2)
    assert result.priors[0].sd_interval is None
    assert "bfcox meta" in str(result)


def test_very_large_null_trials_stay_near_the_narrowest_scale():
    assert (
        elicit_first_prior(make_table([0.01, -0.02, 0.03, 0.0], 0.03), pooling="mixture").sd < 0.1
    )


def test_trials_borrow_only_from_trials(studies):
    filtered = elicit_first_prior(studies, years=2000, design="randomised")
    assert filtered.borrowed == 24
    assert filtered.sd == pytest.approx(
        elicit_first_prior(studies[studies.randomised], years=2000).sd
    )


def test_a_report_of_two_trials_does_not_count_beside_a_report_of_one():
    numbers = ["NCT00000001; NCT00000002", "nct 00000001", "NCT00000003; NCT00000004", ""]
    frame = make_table([0.9, 0.1, 0.2, 0.3], registry_id=numbers, year=[2001, 2002, 2003, 2004])
    result = bfcox.elicit(frame, bootstrap=0)
    assert result.repeated_reports == 1
    assert result.prior.sd == pytest.approx(compute_expected_sd(frame[1:]))
