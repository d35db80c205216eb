import json
import math

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot

import bfcox
from bfcox import InputError
from bfcox.cli.main import main

LOGS = {"log_hr": [-0.42, -0.13, -0.24, -0.14], "se": [0.11, 0.084, 0.093, 0.079]}
RATIOS = {"hr": [0.66, 0.88, 0.79], "lower": [0.53, 0.74, 0.66], "upper": [0.82, 1.03, 0.95]}
COLUMNS = {"time": "time", "event": "event", "arm": "arm"}


def simulate_patients(sizes=(120, 200, 80)):
    rng = np.random.default_rng(1)
    trial = np.repeat(np.arange(len(sizes)), sizes)
    arm, age = np.arange(len(trial)) % 2, rng.normal(size=len(trial))
    time = rng.exponential(np.exp(0.4 * arm - 0.5 * age + trial / 2))
    columns = {"time": time.clip(max=3), "event": time < 3, "arm": arm, "age": age}
    return pd.DataFrame({"study": trial, "id": np.concatenate([range(n) for n in sizes])} | columns)


def test_the_reference_means_and_effective_event_counts(shared):
    inputs = pd.read_csv(shared / "reference/meta_inputs.csv")
    reference = pd.read_csv(shared / "reference/meta_posterior.csv")
    for (name, scale), rows in reference.groupby(["set", "tau_scale"]):
        expected = dict(zip(rows.quantity, rows.quadrature, strict=True))
        result = bfcox.meta(inputs[inputs.set == name], heterogeneity=f"half-normal(0, {scale})")
        mean = np.log([result.mean.median, result.mean.lower, result.mean.upper])
        assert mean == pytest.approx(
            [expected["mu_q50"], expected["mu_q025"], expected["mu_q975"]], abs=1e-6
        )
        assert result.predictive_events == pytest.approx(expected["elir_events"], rel=0.01)
        for p, key in ((0.025, "pred_q025"), (0.5, "pred_q50"), (0.975, "pred_q975")):
            assert result.predictive.quantile(p) == pytest.approx(expected[key], abs=0.005)


@pytest.mark.parametrize(
    "hypotheses",
    [
        {},
        {"alternative": "less", "prior": "cauchy(0, 0.5)"},
        {"null_interval": (0.9, 1.1), "prior": "trials"},
        {"noninferiority": 1.3},
        {"equivalence": (0.8, 1.25)},
        {"null": 0.8, "alternative": "greater"},
    ],
)
def test_a_fixed_effect_is_a_test_stratified_by_trial(hypotheses):
    data = simulate_patients()
    result = bfcox.meta(data, trial="study", **COLUMNS, **hypotheses)
    test = bfcox.bayes_factor(data, strata="study", id="none", **COLUMNS, **hypotheses)
    assert result.log_bf10_fixed == pytest.approx(test.log_bf10, abs=1e-6)
    assert result.mean_fixed.upper == pytest.approx(test.posterior.upper, rel=1e-6)
    minimum, maximum = sorted([result.log_bf10, result.log_bf10_fixed])
    assert minimum <= result.log_bf10_averaged <= maximum


def test_one_adjusted_trial_agrees_with_the_bridge():
    """One trial's log hazard ratio is mu, where tau is all but 0."""
    data, tiny = simulate_patients([300]), "half-normal(0, 0.001)"
    result = bfcox.meta(data, trial="study", covariates="age", heterogeneity=tiny, **COLUMNS)
    test = bfcox.bayes_factor(data, covariates="age", **COLUMNS)
    assert 0 < result.log_bf10_error < 0.01
    assert result.log_bf10 == pytest.approx(test.log_bf10, abs=0.03)
    assert result.trials[0].estimate == test.cox


def test_the_table_of_trials_reads_back_at_its_level():
    result = bfcox.meta(simulate_patients(), trial="study", level=80, **COLUMNS)
    again = bfcox.meta(result.to_frame())
    assert again.trials[0].estimate.se == pytest.approx(result.trials[0].estimate.se)
    assert again.log_bf10 == pytest.approx(result.log_bf10, abs=0.05)


def test_a_trial_that_compares_nothing_changes_nothing():
    data = simulate_patients()
    single_arm = data[data.study == 0].assign(study=9, arm=1)
    result = bfcox.meta(pd.concat([data, single_arm], ignore_index=True), trial="study", **COLUMNS)
    without = bfcox.meta(data, trial="study", **COLUMNS)
    assert result.log_bf10 == pytest.approx(without.log_bf10, abs=result.log_bf10_error)
    assert vars(result.trials[-1].shrunk) == pytest.approx(vars(result.prediction), rel=1e-4)
    assert "add nothing: study = 9" in str(result)
    assert result.flow.analysed == len(data) + len(single_arm)


def test_each_year_is_the_analysis_of_the_trials_until_then():
    table = pd.DataFrame(LOGS).assign(year=[2013, 2011, 2009, 2011])
    years = bfcox.meta(table).years
    assert [(evidence.year, evidence.trials) for evidence in years] == [
        (2009, 1),
        (2011, 3),
        (2013, 4),
    ]
    assert years[1].log_bf10 == pytest.approx(bfcox.meta(table[1:]).log_bf10, abs=1e-7)


def test_harm_is_in_the_headline_and_reversing_the_arms_mirrors_all():
    mirrored = LOGS | {"log_hr": [-value for value in LOGS["log_hr"]]}
    benefit, harm = bfcox.meta(LOGS, alternative="less"), bfcox.meta(mirrored, alternative="less")
    assert harm.log_bf_harm == pytest.approx(benefit.log_bf10)
    assert harm.prediction.lower == pytest.approx(1 / benefit.prediction.upper, rel=3e-5)
    assert "evidence of harm" in harm.headline


def test_the_saved_prior_is_the_result_as_a_prior(tmp_path, capsys):
    table, saved = tmp_path / "trials.csv", tmp_path / "prior.json"
    pd.DataFrame(LOGS).to_csv(table, index=False)
    assert main(["meta", str(table), "--robust", "0.3", "-o", str(saved), "--json"]) == 0
    result = bfcox.meta(table, robust=0.3)
    assert json.loads(capsys.readouterr().out) == result.to_dict()
    assert bfcox.prior(saved) == bfcox.prior(result) == result.prior
    assert result.prior.components[-1] == (pytest.approx(0.3), bfcox.prior("normal(0, 1)"))
    with pytest.raises(InputError):
        bfcox.meta(table, output=table)


def test_intervals_are_read_at_their_own_level():
    result = bfcox.meta(RATIOS | {"level": [95, 95, 97.5], "excluded": ["", "a substudy", ""]})
    assert result.trials[1].estimate.se == pytest.approx(math.log(0.95 / 0.66) / 2 / 2.2414027)
    assert (result.flow.rows, result.flow.analysed) == (3, 2)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"hr": [0.66, -0.13, 0.79], "lower": [0.53, -0.3, 0.66]}, r"row \d .*logarithms"),
        ({"hr": [0.66, 0.4, 0.79], "lower": [0.53, 0.02, 0.66]}, r"row \d.*logarithms"),
        ({"hr": [0.66, None, 0.79], "log_hr": [None, -0.13, None]}, r"mixes scales.*rows \d, \d"),
        ({"log_hr": [-0.42, 0.88, -0.24]}, r"in row \d, 'log_hr' is not the natural"),
        ({key: [None, *values[1:]] for key, values in RATIOS.items()}, r"no result in row \d"),
        ({"measure": ["HR", "OR", "HR"]}, r"mixes scales.*row \d"),
        ({"study": ["RE-LY", "b", "re-ly "]}, r"repeats a trial: 'RE-LY' in rows \d, \d"),
        ({key: [*values[:2], values[0]] for key, values in RATIOS.items()}, r"same in rows \d, \d"),
        ({"id": ["a", "b", "Random effects model"]}, r"pooled result, in row \d"),
        ({"excluded": ["yes"] * 3}, "0 trials"),
    ],
)
def test_a_table_that_cannot_be_pooled_is_refused(change, message):
    with pytest.raises(InputError, match=message):
        bfcox.meta(RATIOS | change)


def test_repeated_patients_are_refused():
    data = simulate_patients()
    copied = pd.concat([data, data[data.study == 1].assign(study=7)], ignore_index=True)
    with pytest.raises(InputError, match="have the same patients"):
        bfcox.meta(copied, trial="study", **COLUMNS)
    with pytest.raises(InputError, match="'id'"):
        bfcox.meta(pd.concat([data, data[:1]], ignore_index=True), trial="study", **COLUMNS)


def test_the_forest_has_a_row_for_each_trial_and_keeps_names_as_text():
    result = bfcox.meta(LOGS | {"id": ["$a$", "b", "c", "d"], "year": [2009, 2011, 2011, 2013]})
    labels = [label.get_text() for label in bfcox.plot(result).get_yticklabels()]
    assert labels == [r"\$a\$", "b", "c", "d", "Fixed effect", "Random effects", "A new trial"]
    assert bfcox.plot(result, kind="years").lines[0].get_ydata()[-1] == result.log_bf10
    pyplot.close("all")


def test_a_trials_interval_is_the_published_one_unless_its_level_differs():
    rely, rocket, other = bfcox.meta(RATIOS | {"level": [95, 0.95, 99]}).trials
    assert (rely.estimate.lower, rocket.estimate.upper) == (0.53, 1.03)
    width = math.log(other.estimate.upper / other.estimate.lower)
    assert width == pytest.approx(math.log(0.95 / 0.66) * 1.959964 / 2.575829)


def test_it_says_where_the_prior_was_saved(tmp_path):
    assert "wrote" not in str(bfcox.meta(LOGS))
    assert f"wrote {tmp_path / 'map.json'}" in str(bfcox.meta(LOGS, output=tmp_path / "map.json"))
