import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bfcox
from bfcox.base.errors import InputError
from bfcox.cox.likelihood.counting import count_table_at_risk
from bfcox.cox.likelihood.two_group import build_two_group_likelihood
from tests.oracle import COLUMNS, simulate_trial

TRIAL = simulate_trial(4, n=240, hr=0.6)
SMALL_GRID = {"widths": "1", "centres": "1", "families": "normal"}


def analyse_subgroup(trial, **keywords):
    options = {**COLUMNS, **SMALL_GRID, "subgroups": "site", **keywords}
    return bfcox.sensitivity(trial, **options).subgroups[0]


@pytest.mark.parametrize("model", [{}, {"covariates": "entry", "alternative": "less"}])
def test_each_level_is_the_test_of_its_rows(model):
    for level in analyse_subgroup(TRIAL, **model).levels:
        expected = bfcox.bayes_factor(TRIAL, **COLUMNS, **model, where={"site": level.level})
        assert (level.n, level.events) == (expected.n, expected.events)
        error = level.log_bf10_error + expected.log_bf10_error
        assert level.log_bf10 == pytest.approx(expected.log_bf10, abs=3 * error)
        assert level.posterior.median == pytest.approx(expected.posterior.median, rel=0.02)
        assert level.cox.hr == pytest.approx(expected.cox.hr)


def test_interaction_and_shrinkage_match_a_plain_grid():
    beta, tau = np.linspace(-4, 4, 801), (np.arange(100) + 0.5) * 0.025
    tables = (bfcox.Trial(rows, **COLUMNS).table for _, rows in TRIAL.groupby("site"))
    curves = np.exp(
        [build_two_group_likelihood(count_table_at_risk(t), "efron")(beta)[:, 0] for t in tables]
    )
    prior, free, first = stats.norm.pdf(beta), 0.0, np.zeros(len(beta))
    for sd in tau:
        kernel = stats.norm.pdf(beta, 0, sd) * 0.01
        smooth = np.array([np.convolve(curve, kernel, "same") for curve in curves])
        weight = stats.halfnorm.pdf(sd, scale=0.5) * 0.025
        free += weight * prior @ smooth.prod(axis=0)
        first += weight * curves[0] * np.convolve(prior * smooth[1:].prod(axis=0), kernel, "same")
    subgroup = analyse_subgroup(TRIAL)
    assert subgroup.log_bf_interaction == pytest.approx(
        np.log(free / (prior @ curves.prod(axis=0))), abs=1e-4
    )
    expected = np.exp(np.interp([0.5, 0.025, 0.975], first.cumsum() / first.sum(), beta + 0.005))
    assert list(vars(subgroup.levels[0].shrunk).values()) == pytest.approx(expected, rel=1e-3)


def test_a_covariate_that_the_levels_absorb_changes_nothing():
    plain, adjusted = analyse_subgroup(TRIAL), analyse_subgroup(TRIAL, categorical="site")
    assert adjusted == plain


def test_uninformative_levels_and_missing_rows_are_reported():
    site = TRIAL.site.astype(object)
    site[TRIAL.index[TRIAL.arm == 1][:5]] = "lone"
    site[TRIAL.index[TRIAL.event == 0][-6:]] = "quiet"
    site[100:107] = None
    trial = TRIAL.assign(site=site)
    result = bfcox.sensitivity(trial, **COLUMNS, **SMALL_GRID, subgroups="site")
    (subgroup,) = result.subgroups
    assert [level.log_bf10 for level in subgroup.levels[3:]] == [0, 0]
    assert subgroup.missing == 7 and sum(level.n for level in subgroup.levels) == len(trial) - 7
    assert (
        subgroup.missing_events + sum(level.events for level in subgroup.levels)
        == trial.event.sum()
    )
    for expected_text in (
        "lone, there is one arm only",
        "quiet, there is no event",
        "missing for 7",
    ):
        assert expected_text in str(result)
    others = analyse_subgroup(trial[trial.site.isin([0, 1, 2])])
    assert subgroup.log_bf_interaction == pytest.approx(others.log_bf_interaction)
    json.dumps(result.to_dict(), allow_nan=False)


def test_an_interaction_above_the_error_limit_is_omitted(monkeypatch):
    monkeypatch.setattr("bfcox.robustness.subgroups.analysis.MAX_INTERACTION_ERROR", 1e-5)
    subgroup = analyse_subgroup(TRIAL, covariates="entry")
    assert subgroup.log_bf_interaction is None and subgroup.levels[0].shrunk is None
    assert "too few events" in subgroup.notes[-1]


@pytest.mark.parametrize(
    ("column", "message"),
    [("arm", "arm or the outcome"), ("entry", "the limit is 100"), ("sight", "site")],
)
def test_invalid_subgroup_columns_are_rejected(column, message):
    with pytest.raises(InputError, match=message):
        analyse_subgroup(TRIAL, subgroups=column)


def test_classical_figures_match_r(shared):
    trials = shared / "data/survival/trials"
    colon = pd.read_csv(trials / "colon.csv").query("etype == 2")
    colon["age65"] = (colon.age >= 65).astype(int)
    cases = {
        "colon_death": (colon, "time", "rx", "Obs", "Lev+5FU", "sex,node4,age65"),
        "gbsg": (trials / "gbsg.csv", "rfstime", "hormon", 0, 1, "meno"),
        "veteran": (trials / "veteran.csv", "time", "trt", 1, 2, "celltype"),
    }
    reference = pd.read_csv(shared / "reference/cox_subgroups.csv").groupby("fit")
    for name, (data, time, arm, control, treated, columns) in cases.items():
        arms = {"arm": arm, "control": control, "treated": treated}
        result = bfcox.sensitivity(data, time=time, event="status", **arms, subgroups=columns)
        for subgroup in result.subgroups:
            stratified = reference.get_group(f"{name}_{subgroup.column}_stratified")
            product = reference.get_group(f"{name}_{subgroup.column}_interaction")
            model = subgroup.interaction_model
            actual = [
                *([level.cox.log_hr, level.cox.se] for level in subgroup.levels),
                *([term.estimate, term.se] for term in model.coefficients.values()),
            ]
            assert actual == pytest.approx(
                pd.concat([stratified, product])[["coef", "se"]].to_numpy(), abs=1e-6
            )
            assert [subgroup.stratified_test.chi_square, model.test.chi_square] == pytest.approx(
                [rows.lr_chisq_vs_reduced.iloc[0] for rows in (stratified, product)], abs=1e-6
            )
