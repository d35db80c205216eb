import json
import math

import numpy as np
import pandas as pd
import pytest

import bfcox
from bfcox.api.options.sensitivity import SensitivityOptions
from bfcox.api.resolve.analysis import resolve_analysis
from bfcox.api.resolve.data import load_patients
from bfcox.api.resolve.robustness import resolve_robustness
from bfcox.base.errors import InputError
from bfcox.cox.classical.regression import cox_regression
from bfcox.robustness.censoring.imputation import Imputer
from bfcox.robustness.censoring.losses import find_losses
from tests.oracle import COLUMNS

SMALL_GRID = {"widths": "1", "centres": "1", "families": "normal", "imputations": 20}
LOST = {**COLUMNS, **SMALL_GRID, "lost": "reason=moved", "planned_follow_up": 24}


def simulate_trial_with_losses(seed, n=500, hr=0.6, factor=1.0, effect_of_age=0.0):
    """Followed for 24 months. The treated who leave then have `factor` times the hazard."""
    rng = np.random.default_rng(seed)
    arm, site, age = np.arange(n) % 2, rng.integers(0, 3, n), rng.normal(size=n)
    rate = 0.04 * hr**arm * np.exp(effect_of_age * (age + site - 1))
    failure, dropout = rng.exponential(1 / rate), rng.exponential(60, n)
    lost = dropout < np.minimum(failure, 24)
    failure = np.where(lost, dropout + (failure - dropout) / factor**arm, failure)
    return pd.DataFrame(
        {
            "time": np.minimum(np.minimum(failure, dropout), 24),
            "event": ((failure <= 24) & ~lost).astype(int),
            "arm": arm,
            "site": site,
            "age": age,
            "reason": np.where(lost, "moved", None),
            "true_time": np.minimum(failure, 24),
            "true_event": (failure <= 24).astype(int),
        }
    )


TRIAL = simulate_trial_with_losses(3)


def get_scenario(result, arm, factor):
    return next(
        scenario for scenario in result.censoring.arms[arm].scenarios if scenario.factor == factor
    )


def build_imputer(trial, imputations=100, **keywords):
    options = SensitivityOptions(trial, **LOST, **keywords)
    data = load_patients(options)
    losses = find_losses(data, resolve_robustness(options).censoring)
    return Imputer(data.table, losses, resolve_analysis(options), imputations, 0)


@pytest.mark.parametrize("model", [{}, {"strata": "site", "covariates": "age"}])
def test_a_factor_of_one_equals_the_result_without_imputation(model):
    result, plain = (
        bfcox.sensitivity(TRIAL, **LOST, **model),
        bfcox.bayes_factor(TRIAL, **COLUMNS, **model),
    )
    for arm in (0, 1):
        assert get_scenario(result, arm, 1).log_bf10 == plain.log_bf10
        assert get_scenario(result, arm, 1).hr == pytest.approx(plain.cox.hr, rel=1e-3)
    # That is by construction. But so, within their error, do Rubin's rules alone give it back.
    log_hr, variance = build_imputer(TRIAL, **model).impute_estimates(True, [1.0])[0]
    assert log_hr.mean() == pytest.approx(plain.cox.log_hr, abs=3 * log_hr.std() / 10)
    assert math.sqrt(variance.mean() + log_hr.var()) == pytest.approx(plain.cox.se, rel=0.025)


@pytest.mark.parametrize("model", [{}, {"strata": "site", "covariates": "age"}])
def test_the_true_factor_recovers_the_complete_data(model):
    trial = simulate_trial_with_losses(5, n=12_000, factor=5, effect_of_age=0.7 if model else 0)
    truth = {**COLUMNS, "time": "true_time", "event": "true_event"}
    complete = (
        cox_regression(bfcox.Trial(trial, **truth, **model).table).coefficients["arm"].estimate
    )
    imputer = build_imputer(trial, 20, **model)
    assert abs(imputer.log_hr - complete) > 0.15
    assert imputer.impute_estimates(True, [5.0])[0, 0].mean() == pytest.approx(complete, abs=0.025)


@pytest.mark.parametrize("hypotheses", [{}, {"alternative": "less"}, {"noninferiority": 1.2}])
def test_the_extremes_agree_with_recoding_the_lost(hypotheses):
    result = bfcox.sensitivity(TRIAL, **LOST, **hypotheses)
    lost = TRIAL.reason.notna()
    worst = TRIAL.assign(event=TRIAL.event | (lost & (TRIAL.arm == 1)))
    best = TRIAL.assign(time=TRIAL.time.mask(lost & (TRIAL.arm == 0), 24))
    for recoded, scenario in (
        (worst, get_scenario(result, 0, math.inf)),
        (best, get_scenario(result, 1, 0)),
    ):
        expected = bfcox.bayes_factor(recoded, **COLUMNS, **hypotheses)
        assert scenario.hr == pytest.approx(expected.cox.hr, rel=0.015)
        assert scenario.log_bf10 == pytest.approx(expected.log_bf10, abs=0.15, rel=0.06)


def test_the_stated_errors_are_the_spread_over_seeds():
    results = [bfcox.sensitivity(TRIAL, **LOST, seed=seed) for seed in range(12)]
    fives = [get_scenario(result, 0, 5) for result in results]
    tips = [result.censoring.arms[0].tipping_points[0] for result in results]
    for pairs in (
        [(s.log_bf10, s.log_bf10_error) for s in fives],
        [(t.factor, t.error) for t in tips],
    ):
        values, errors = np.transpose(pairs)
        assert 0.5 < values.std(ddof=1) / errors.mean() < 1.6
    shuffled = bfcox.sensitivity(TRIAL.sample(frac=1, random_state=0), **LOST, seed=0)
    assert shuffled.censoring.to_dict() == results[0].censoring.to_dict()


def test_tipping_factor_is_above_one_for_treated_and_below_one_for_controls():
    result = bfcox.sensitivity(TRIAL, **LOST, alternative="less")
    (worse,), (better,) = (arm.tipping_points for arm in result.censoring.arms)
    assert result.conclusion == "H1" and better.factor < 1 < worse.factor
    for scenario in result.censoring.arms[0].scenarios:
        assert (scenario.conclusion == "H1") == (scenario.factor < worse.factor)
    json.dumps(result.to_dict(), allow_nan=False)


def test_tipping_point_is_found_where_bf10_is_not_monotone_between_factors():
    trial = simulate_trial_with_losses(1, n=30_000, hr=0.88)
    arm = bfcox.sensitivity(trial, **LOST).censoring.arms[0]
    assert {scenario.conclusion for scenario in arm.scenarios if scenario.factor != 2} == {"H1"}
    assert 1 < arm.tipping_points[0].factor < 2.5


def test_loss_definitions_count_the_same_patients_and_are_reported():
    trial = TRIAL.assign(
        entry=0, status=TRIAL.reason.fillna(TRIAL.event.map({0: "alive", 1: "dead"}))
    )
    outcomes = {"event": "status", "event_value": "dead", "censored_value": "alive,moved"}
    definitions = {
        "with reason = moved": {"lost": "reason=moved"},
        "with status = moved (not alive)": {**outcomes, "lost": {"status": "moved"}},
        "before the planned 24": {"planned_follow_up": 24},
        "before the cutoff (24)": {"enrolled": "entry", "cutoff": 24, "censoring": True},
        "before the end of the data (24)": {"enrolled": "entry", "lost_after": 0},
    }
    expected = trial.groupby("arm").reason.count().tolist()[::-1]
    for expected_text, keywords in definitions.items():
        censoring = bfcox.sensitivity(trial, **{**COLUMNS, **SMALL_GRID, **keywords}).censoring
        assert [arm.lost for arm in censoring.arms] == expected
        assert f"Lost means censored {expected_text}" in str(censoring)
    early = bfcox.sensitivity(trial, **LOST, enrolled="entry", cutoff=10).censoring
    assert sum(arm.lost for arm in early.arms) == (trial.reason.notna() & (trial.time <= 10)).sum()
    late = bfcox.sensitivity(
        trial, **COLUMNS, **SMALL_GRID, enrolled="entry", lost_after=6
    ).censoring
    assert sum(arm.lost for arm in late.arms) == (trial.reason.notna() & (trial.time < 18)).sum()


def test_follow_up_split_into_rows_changes_little():
    trial = TRIAL.assign(id=range(len(TRIAL)), start=0.0)
    halves = trial.assign(time=trial.time / 2, event=0), trial.assign(start=trial.time / 2)
    split = bfcox.sensitivity(pd.concat(halves), **LOST, start="start")
    whole = bfcox.sensitivity(trial, **LOST)
    assert [arm.lost for arm in split.censoring.arms] == [arm.lost for arm in whole.censoring.arms]
    assert get_scenario(split, 0, 5).hr == pytest.approx(get_scenario(whole, 0, 5).hr, rel=0.02)


def test_a_plan_sets_the_analyses_and_may_name_an_absent_loss_value(tmp_path):
    plan = tmp_path / "plan.toml"
    keys = {**COLUMNS, **SMALL_GRID, "lost": "reason=moved,withdrew", "subgroups": "site"}
    plan.write_text("\n".join(f"{key} = {json.dumps(value)}" for key, value in keys.items()))
    result = bfcox.sensitivity(TRIAL, plan=plan)
    assert sum(arm.lost for arm in result.censoring.arms) == TRIAL.reason.count()
    assert "withdrew (which no row holds)" in str(result) and len(result.subgroups) == 1


def test_lost_patients_without_an_imputable_event_are_counted():
    late = TRIAL.time.mask(TRIAL.index.isin(TRIAL.index[TRIAL.reason.notna()][:3]), 23.9999)
    notes = bfcox.sensitivity(TRIAL.assign(time=late), **LOST).censoring.notes
    beyond = (TRIAL.reason.notna() & (late > TRIAL.time[TRIAL.event == 1].max())).sum()
    assert beyond >= 3 and f"For {beyond} lost patients no event can be imputed" in notes[-1]


def test_headline_reports_when_nothing_can_be_imputed():
    complete = TRIAL[TRIAL.reason.isna()]
    censoring = bfcox.sensitivity(complete, **COLUMNS, planned_follow_up=24).censoring
    assert (
        censoring.headline == "No patient counts as lost to follow-up."
        and not censoring.has_scenarios
    )
    one_sided = TRIAL.assign(event=TRIAL.event * TRIAL.arm)
    assert "cannot be imputed" in bfcox.sensitivity(one_sided, **LOST).censoring.headline


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"censoring": True}, "must know which"),
        ({"censoring": True, "enrolled": "site"}, "must know which"),
        ({"lost": "reason=movd"}, "no value 'movd'"),
        ({"lost_after": 3}, "needs `enrolled`"),
        ({"imputations": 50}, "no use without `censoring`"),
    ],
)
def test_missing_or_invalid_loss_definition_is_rejected(keywords, message):
    with pytest.raises(InputError, match=message):
        bfcox.sensitivity(TRIAL, **COLUMNS, **keywords)
