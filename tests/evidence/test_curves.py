"""The likelihood curve, against brute force, and the rules for when the bridge takes over."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special, stats

import bfcox
from bfcox.api.options.analysis import AnalysisOptions
from bfcox.api.resolve.analysis import resolve_analysis
from bfcox.cox.likelihood.partial import build_partial_likelihood
from bfcox.cox.likelihood.risk_sets import build_risk_sets
from bfcox.cox.likelihood.running_sums import RunningSums, sort_latest_first
from bfcox.data.table import Covariate, SurvivalTable
from bfcox.evidence.curves.patients import build_multi_table_curve, build_table_curve
from bfcox.evidence.evaluation import Evidence
from bfcox.evidence.inference import compute_log_bayes_factors
from tests.oracle import COLUMNS, build_log_likelihood, simulate_trial, trials

EXACT = resolve_analysis(AnalysisOptions())
ADJUSTED = replace(EXACT, method="laplace")
BETA = np.array([-1.2, -0.5, -0.1, 0, 0.25])


def with_covariates(seed, n=120, **more):
    """A made-up trial with a skewed covariate that goes with the arm and the outcome."""
    trial, rng = simulate_trial(seed, n, **more), np.random.default_rng(seed)
    trial["load"] = rng.exponential(size=n) + 0.5 * trial["arm"] + trial["time"].rank() / n
    trial["age"] = rng.normal(60, 10, n)
    trial["rare"] = np.arange(n) < 2
    return trial


def as_table(trial, covariates=(), strata=None, start=None):
    return SurvivalTable(
        trial["time"].to_numpy(float),
        trial["event"].to_numpy(bool),
        trial["arm"].to_numpy(bool),
        start=start and trial[start].to_numpy(float),
        stratum=strata and trial[strata].to_numpy(),
        covariates=tuple(Covariate(name, trial[name].to_numpy(float)) for name in covariates),
    )


def integrate_on_grid(table, ties):
    """log L at BETA, with one covariate's coefficient summed over a fine grid."""
    likelihood, grid = (
        build_partial_likelihood(build_risk_sets(table), ties),
        np.linspace(-7, 7, 1401),
    )
    rest = np.outer(stats.zscore(table.covariates[0].values, ddof=1), grid)
    logs = [likelihood(rest + b * table.arm[:, None]) - grid**2 / 2 for b in BETA]
    return special.logsumexp(logs, axis=1) - special.logsumexp(logs[3])


def compute_evidence(curve, spec=EXACT):
    return Evidence(curve, spec.priors, spec.hypotheses)


@given(trials, st.sampled_from(["efron", "breslow"]), st.sampled_from([None, "site"]))
def test_running_sums_are_the_risk_sums(trial, ties, strata):
    rows, sets = sort_latest_first(build_risk_sets(as_table(trial, strata=strata)))
    values = np.random.default_rng(0).random((len(rows), 2))
    running, general = RunningSums(sets, ties), build_partial_likelihood(sets, ties)
    sums = running(values)
    assert sums == pytest.approx(general.sums(values).repeat(general.power.astype(int), axis=0))
    assert running.transposed(1 / sums).T @ values == pytest.approx((1 / sums).T @ sums)


@settings(max_examples=40)
@given(
    st.integers(0, 10**6),
    st.sampled_from([8, 30, 200]),
    st.sampled_from([None, 40]),
    st.sampled_from(["efron", "breslow"]),
    st.sampled_from(["load", "age", "rare"]),
    st.sampled_from([{}, {}, {"strata": "site"}, {"start": "start"}]),
)
def test_the_curve_is_within_its_error_of_brute_force(seed, n, grid, ties, covariate, layout):
    table = as_table(with_covariates(seed, n, grid=grid), [covariate], **layout)
    curve = build_table_curve(table, replace(ADJUSTED, ties=ties), thorough=False)
    errors = curve.evaluate_error(BETA)[:, 0]
    gaps = np.abs(curve(BETA)[:, 0] - integrate_on_grid(table, ties))
    assert (gaps <= 2 * errors + 1e-6)[errors <= 0.01].all()
    if n == 200 and covariate == "age":
        assert errors[2] < 0.003


@pytest.mark.parametrize("seed", range(4))
def test_tiny_strata_widen_the_error(seed):
    trial = with_covariates(seed, 600, hr=0.2)
    trial["triplet"] = trial.index // 3
    trial["load"] = trial["arm"] + np.log(trial["time"]) + trial["age"] / 10
    table = as_table(trial, ["load"], strata="triplet")
    curve = build_table_curve(table, ADJUSTED, thorough=False)
    gaps = np.abs(curve(BETA)[:, 0] - integrate_on_grid(table, "efron"))
    assert (gaps <= curve.evaluate_error(BETA)[:, 0]).all()


@pytest.mark.parametrize("seed", range(8))
def test_outliers_that_dominate_their_risk_sets_widen_the_error(seed):
    rng = np.random.default_rng(seed)
    load, arm = rng.lognormal(0, 1.5, 600), rng.integers(0, 2, 600)
    time = rng.exponential(np.exp(-arm - np.minimum(1.5 * stats.zscore(load), 8)))
    table = as_table(pd.DataFrame({"time": time, "event": 1, "arm": arm, "load": load}), ["load"])
    curve = build_table_curve(table, ADJUSTED, thorough=False)
    gaps = np.abs(curve(BETA)[:, 0] - integrate_on_grid(table, "efron"))
    assert (gaps <= curve.evaluate_error(BETA)[:, 0]).all()


def test_curves_add_as_strata_do_and_looks_can_be_picked():
    trial = simulate_trial(4, 150)
    sites = build_multi_table_curve([as_table(rows) for _, rows in trial.groupby("site")], EXACT)
    whole = sites[0] + sites[1] + sites[-1]
    assert whole(BETA)[:, 0] == pytest.approx(
        [*map(build_log_likelihood(trial, strata="site"), BETA)]
    )
    stratified = bfcox.bayes_factor(trial, **COLUMNS, strata="site")
    assert compute_evidence(whole).log_bf10.item() == pytest.approx(stratified.log_bf10, abs=1e-7)
    assert compute_evidence(whole).method.item() == "quadrature"
    assert sites[[2, 0]](BETA) == pytest.approx(sites(BETA)[:, [2, 0]])
    with pytest.raises(ValueError, match="3 and 1 looks"):
        sites + whole


def test_errors_add_and_an_imprecise_sum_is_rejected():
    table = as_table(with_covariates(1), ["load"])
    curve = build_table_curve(table, ADJUSTED)
    assert (curve + curve).evaluate_error(BETA) == pytest.approx(2 * curve.evaluate_error(BETA))
    assert compute_evidence(curve + curve).method.item() == "laplace"
    with pytest.raises(bfcox.EstimationError, match="cannot be computed"):
        compute_evidence(curve + build_table_curve(table, replace(ADJUSTED, method="bridge")))


def test_a_prior_beyond_the_curve_is_bridged():
    priors = [bfcox.prior("normal(0, 1)"), bfcox.prior("normal(2.6, 0.01)")]
    curve = build_table_curve(as_table(with_covariates(1, 400), ["age"]), ADJUSTED)
    assert Evidence(curve, priors, EXACT.hypotheses).method[:, 0].tolist() == ["laplace", "bridge"]


def test_a_curve_that_the_bridge_contradicts_is_discarded():
    tables = [as_table(with_covariates(seed), ["age"]) for seed in range(3)]
    curve = build_multi_table_curve(tables, ADJUSTED)
    (right,) = curve.adjustments
    wrong = replace(right, coefficients=right.coefficients + 0.1)
    unbiased, biased = (
        compute_evidence(curve),
        compute_evidence(replace(curve, adjustments=(wrong,))),
    )
    for evidence in (unbiased, biased):
        evidence.sample_looks(np.array([[False, False, True]]))
    assert unbiased.method.tolist() == [["laplace", "laplace", "bridge"]]
    assert biased.method.tolist() == [["bridge"] * 3]
    assert biased.log_bf10 == pytest.approx(unbiased.log_bf10, abs=0.02)


@pytest.mark.parametrize(
    "options",
    [
        {"covariates": "load,age"},
        {"covariates": "load,rare", "alternative": "less"},
        {"covariates": "age", "noninferiority": 1.3, "covariate_prior": "t(0, 1, 3)"},
        {"covariates": "load", "model": "weibull", "prior": "cauchy(0, 0.7)"},
        {"model": "gamma-process", "null_interval": "0.9,1.1"},
    ],
)
def test_looks_from_the_curve_agree_with_the_bridge(options):
    options = {**COLUMNS, **options, "enrolled": "entry", "looks": "2,10,40,80,120", "upper": "inf"}
    result, sampled = (
        bfcox.monitor(with_covariates(2, 200), **options, lower=0, method=method).to_frame()
        for method in ("auto", "bridge")
    )
    assert set(sampled["method"]) == {result["method"].iloc[-1]} == {"bridge"}
    assert "rare" in str(options) or "laplace" in set(result["method"])
    assert result["log_bf10_error"].max() <= 0.01
    errors = np.hypot(result["log_bf10_error"], sampled["log_bf10_error"])
    assert ((result["log_bf10"] - sampled["log_bf10"]).abs() <= 4 * errors).all()


def test_each_prior_stops_at_a_bridged_look():
    options = {"covariates": "age", "enrolled": "entry", "every": 5}
    priors = "normal(0, 1),normal(0, 0.15)"
    result = bfcox.monitor(with_covariates(3, 400, hr=0.5), **COLUMNS, **options, prior=priors)
    first, second = (trajectory.stopped_at for trajectory in result.trajectories)
    assert first.number != second.number
    assert first.method == second.method == "bridge"
    assert first.log_bf10 == result.analysis.log_bf10
    assert result.looks[-1].method == "laplace"
    assert "looks, BF10 is from Laplace's approximation" in str(result)


@pytest.mark.parametrize("adjustment", [{"covariates": "load,rare"}, {"frailty": "site"}])
def test_sensitivity_from_the_curve_agrees_with_the_bridge(adjustment):
    grid = {"widths": "0.1,2", "centres": "0.7", "families": "cauchy"}
    result, sampled = (
        bfcox.sensitivity(with_covariates(5), **COLUMNS, **grid, **adjustment, method=method)
        for method in ("auto", "bridge")
    )
    actual, sampled = result.to_frame(), sampled.to_frame()
    assert "laplace" in set(actual["method"])
    assert actual["log_bf10_error"].max() <= 0.01
    assert actual["log_bf10"][actual["value"] == 1].iloc[0] == result.analysis.log_bf10
    errors = np.hypot(actual["log_bf10_error"], sampled["log_bf10_error"])
    assert ((actual["log_bf10"] - sampled["log_bf10"]).abs() <= 4 * errors).all()


# Each with its time, event, the event's value, arm, and the adjustments tried.
REAL_TRIALS = {
    "pbc": ("time", "status", 2, "trt", "age,bili,albumin", "edema,stage", "stage"),
    "veteran": ("time", "status", 1, "trt", "karno,age,diagtime", "celltype", "celltype"),
    "actg320": ("time", "censor", 1, "tx", "cd4,age", "raceth,ivdrug", "raceth"),
    "gbsg": ("rfstime", "status", 1, "hormon", "age,nodes,pgr,er", "grade", "age"),
}


def compute_real_trial_discrepancies(shared, name):
    """The curve less a fine bridge, at early and late looks, wherever the curve would be used."""
    time, event, happened, arm, numbers, categories, group = REAL_TRIALS[name]
    rows = pd.read_csv(shared / f"data/survival/trials/{name}.csv").dropna(subset=[arm])
    rows["entry"] = np.random.default_rng(7).uniform(0, rows[time].median(), len(rows))
    rows["ended"], rows["treated"] = rows[event] == happened, rows[arm] == rows[arm].max()
    rows["cluster"] = rows[group]
    columns = {"time": time, "event": "ended", "arm": "treated", "enrolled": "entry"}
    times = np.sort((rows["entry"] + rows[time])[rows["ended"]])
    discrepancies = []
    for kind, data, model, thorough in [
        ("covariates", {"covariates": numbers}, "cox", False),
        ("categories", {"covariates": numbers, "categorical": categories}, "cox", False),
        ("categories, sampled", {"categorical": categories}, "cox", True),
        ("frailty", {"frailty": "cluster"}, "cox", True),
        ("weibull", {"covariates": numbers}, "weibull", True),
        ("gamma-process", {"covariates": numbers}, "gamma-process", True),
    ]:
        table = bfcox.Trial(rows, **columns, **data).table
        spec = replace(ADJUSTED, sampling=replace(EXACT.sampling, model=model))
        spec = replace(spec, hypotheses=replace(EXACT.hypotheses, h1=((-np.inf, 0.0),)))
        cuts = [table.cut(times[events - 1]) for events in (2, 5, 12, 30, 60, 90, len(times))]
        curve = build_multi_table_curve(cuts, spec, thorough=thorough)
        (values,), (errors,) = compute_log_bayes_factors(curve, spec.priors, spec.hypotheses)
        for look in np.flatnonzero((errors <= 0.01) & ~curve.exact):
            sample = curve.samplers[look](spec.priors, spec.hypotheses, 0.002)
            (bridged,), (bridge_error,) = sample.average_shapes()
            discrepancies.append(
                (kind, cuts[look].event.sum(), values[look] - bridged, errors[look], bridge_error)
            )
    return pd.DataFrame(discrepancies, columns=["kind", "events", "gap", "error", "bridge_error"])


@pytest.mark.slow
@pytest.mark.parametrize("name", REAL_TRIALS)
def test_stated_errors_hold_on_real_trials(shared, name):
    discrepancies = compute_real_trial_discrepancies(shared, name)
    scores = discrepancies["gap"] / np.hypot(discrepancies["error"], discrepancies["bridge_error"])
    assert len(discrepancies) >= 15
    assert scores.abs().max() < 3.5
    assert np.sqrt(np.mean(scores**2)) < 1.2
