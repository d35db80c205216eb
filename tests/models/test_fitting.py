import json

import numpy as np
import pandas as pd
import pytest

import bfcox
from bfcox.base.keywords import translate_flags
from tests.reference.bugs_examples import BUGS_SUMMARIES

LUNG = {"time": "time", "event": "status", "event_value": 2}
LESSON = "age,sex,ph.ecog,ph.karno,pat.karno,meal.cal,wt.loss"
COLUMNS = {"time": "time", "event": "event"}
# normal(0, 1000) per SD stands in for BUGS's dnorm(0, 1e-6); both are flat where it matters.
BUGS = {
    "model": "gamma-process",
    "covariates": "Z",
    "covariate_prior": "normal(0, 1000)",
    "baseline_confidence": 0.001,
    "baseline_rate": 0.1,
    "ess": 10_000,
    **COLUMNS,
}


def simulate_trial(n=300, seed=0):
    """Weibull times of shape 1.5, with the log hazard ratios -0.5, 0.04 and 0.8."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "arm": rng.choice(["placebo", "drug"], n),
            "age": rng.normal(60, 10, n).round(),
            "stage": rng.choice(["I", "II", "III"], n),
            "site": rng.choice(["north", "south"], n),
        }
    )
    eta = -0.5 * (frame.arm == "drug") + 0.04 * (frame.age - 60) + 0.8 * (frame.stage == "III")
    time = 100 * (rng.exponential(size=n) / np.exp(eta)) ** (1 / 1.5)
    return frame.assign(time=np.minimum(time, 150), event=time < 150)


TRIAL = {**COLUMNS, "arm": "arm", "control": "placebo", "covariates": "age,stage"}


@pytest.fixture(scope="module", params=["cox", "weibull", "gamma-process"])
def fit(request):
    return bfcox.fit(simulate_trial(), **TRIAL, model=request.param)


def test_recovers_known_effects_with_2000_effective_draws(fit):
    truth = {"arm": -0.5, "age": 0.04, "stage[II]": 0, "stage[III]": 0.8, "weibull_shape": 1.5}
    assert list(fit.parameters) == list(truth)[: 4 + (fit.model == "weibull")]
    for name, parameter in fit.parameters.items():
        assert abs(parameter.mean - truth[name]) < 3 * parameter.sd
        assert parameter.ess >= 2000 and parameter.r_hat <= 1.01
        assert parameter.mcse == pytest.approx(parameter.sd / parameter.ess**0.5, rel=0.1)


def test_survival_curves_cover_the_known_ones(fit):
    times = np.array([30, 80, 140])
    placebo, drug = fit.survival({"age": 70, "stage": "iii"}, times).curves
    assert drug.name == "arm=drug, age=70, stage=iii"
    for curve, eta in ((placebo.at_times, 1.2), (drug.at_times, 0.7)):
        truth = np.exp(-np.exp(eta) * (times / 100) ** 1.5)
        assert np.all(np.abs(curve.survival - truth) < 0.75 * (curve.upper - curve.lower))


def test_only_the_weibull_model_predicts_past_the_follow_up(fit):
    (curve,) = fit.survival("arm=drug", times=[0, 151]).curves
    assert curve.at_times.survival[0] == 1
    assert np.isnan(curve.at_times.survival[1]) == (fit.model != "weibull")


def test_c_index_and_risk_groups_use_the_median_effects(fit):
    frame, median = simulate_trial(), {name: row.median for name, row in fit.parameters.items()}
    score = median["arm"] * (frame.arm == "drug") + median["age"] * frame.age
    score += frame.stage.map({"I": 0, "II": median["stage[II]"], "III": median["stage[III]"]})
    ranked = bfcox.describe(frame.assign(score=score), **COLUMNS, covariates="score")
    assert fit.c_index == pytest.approx(ranked.c_index, abs=1e-4)
    low, high = fit.risk_groups().curves
    assert high.n == (score > score.median()).sum() and high.median < low.median


def test_arviz_finds_the_same_diagnostics(fit):
    from arviz_stats.base import array_stats

    draws = fit.to_arviz().posterior["stage[III]"]
    assert draws.dims == ("chain", "draw")
    assert array_stats.ess(draws.values) == pytest.approx(fit.parameters["stage[III]"].ess, 1e-3)


def test_standardizing_scales_the_covariates_but_not_the_arm():
    plain, per_sd = (
        bfcox.fit(simulate_trial(), **TRIAL, standardize=s).parameters for s in (False, True)
    )
    assert per_sd["age"].mean == pytest.approx(plain["age"].mean * simulate_trial().age.std())
    assert per_sd["arm"] == plain["arm"]


def test_the_seed_decides_the_draws():
    first, again, other = (
        bfcox.fit(simulate_trial(), **TRIAL, seed=seed).to_dict() for seed in (1, 1, 2)
    )
    assert first == again != other


def test_weibull_does_not_depend_on_the_unit_of_time():
    days, years = (
        bfcox.fit(simulate_trial().eval(f"time = time / {unit}"), **TRIAL, model="weibull")
        for unit in (1, 365.25)
    )
    assert years.to_frame()["mean"].tolist() == pytest.approx(days.to_frame()["mean"].tolist())
    in_days, in_years = (fit.predictions.curves[0].median_time for fit in (days, years))
    assert in_years.median * 365.25 == pytest.approx(in_days.median)


def test_weibull_times_agree_with_its_survival_curve():
    fit = bfcox.fit(simulate_trial(), **TRIAL, model="weibull")
    at = {"arm": "drug", "age": 50}
    (summary,) = fit.survival(at).curves
    times = [summary.event_time.lower, summary.median_time.median, summary.event_time.upper]
    (curve,) = fit.survival(at, times).curves
    assert curve.at_times.survival == pytest.approx([0.975, 0.5, 0.025], abs=0.004)
    assert (fit.event_times(at) > times[1]).mean().item() == pytest.approx(0.5, abs=0.03)
    shape, effect = (fit.parameters[name].median for name in ("weibull_shape", "arm"))
    assert fit.time_ratios["arm"].median == pytest.approx(np.exp(-effect / shape), rel=0.01)


def test_weibull_agrees_with_survreg(rscript, tmp_path):
    frame = simulate_trial(2000)
    frame.to_csv(tmp_path / "d.csv", index=False)
    code = f"""
        library(survival); d <- read.csv('{tmp_path / "d.csv"}')
        f <- survreg(Surv(time, event == 'True') ~ I(arm == 'drug') + age, d)
        median <- predict(f, data.frame(arm = 'drug', age = 50), type = 'quantile', p = 0.5)
        cat(jsonlite::toJSON(c(-coef(f)[-1] / f$scale, 1 / f$scale, median), digits = NA))"""
    *estimates, median = json.loads(rscript(code))
    fit = bfcox.fit(frame, **{**TRIAL, "covariates": "age"}, model="weibull", at="arm=drug,age=50")
    for actual, expected in zip(fit.parameters.values(), estimates, strict=True):
        assert actual.mean == pytest.approx(expected, abs=0.1 * actual.sd)
    assert fit.predictions.curves[0].median_time.median == pytest.approx(median, rel=0.005)


@pytest.mark.parametrize("options", [{"model": "weibull"}, {"frailty": "stage"}])
def test_a_model_needs_no_covariate(options):
    fit = bfcox.fit(simulate_trial(), **COLUMNS, **options)
    (curve,) = fit.survival(times=[80]).curves
    assert curve.at_times.survival == pytest.approx([(simulate_trial().time > 80).mean()], abs=0.04)
    assert len(fit.parameters) == 1 and fit.c_index == 0.5


def test_each_stratum_has_its_own_curve():
    frame = simulate_trial(1000).eval("time = time * (1 + (site == 'south'))")
    fit = bfcox.fit(frame, **COLUMNS, covariates="age", strata="site")
    north, south = fit.survival(times=[60, 120]).curves
    assert (north.name, south.name) == ("site=north", "site=south")
    assert south.at_times.survival[1] == pytest.approx(north.at_times.survival[0], abs=0.06)
    assert str(fit.survival("site=South", [60, 120]).curves) == str((south,))


def test_the_command_line_gives_the_same_fit(cli, tmp_path):
    simulate_trial().to_csv(tmp_path / "d.csv", index=False)
    options = {**TRIAL, "frailty": "site", "at": "age=50", "reference": "stage=II"}
    flags = [part for key, value in options.items() for part in (f"--{key}", value)]
    actual = cli("fit", tmp_path / "d.csv", *flags, "--json").json
    assert list(actual["parameters"]) == ["arm", "age", "stage[I]", "stage[III]", "frailty_sd"]
    fit = bfcox.fit(tmp_path / "d.csv", **options)
    assert actual == fit.to_dict()
    assert list(fit.to_arviz().posterior.frailty_group) == ["north", "south"]


def test_a_fit_that_fails_its_diagnostics_says_what_to_try():
    # Under separation, this prior leaves a tail that the built-in sampler cannot cover.
    frame = simulate_trial(40).assign(**{f"x{i}": np.eye(40)[i] for i in range(30)})
    names = [f"x{i}" for i in range(30)]
    with pytest.raises(bfcox.EstimationError, match='sampler="stan"'):
        bfcox.fit(
            frame, **COLUMNS, covariates=names, covariate_prior="cauchy(0, 100)", sampler="builtin"
        )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": "weibul"}, "--model must be one of"),
        ({"arm": None, "control": None, "covariates": None}, "nothing to estimate"),
        ({"arm": None, "control": None, "prior": "trials"}, "--covariate-prior"),
        ({"model": "gamma-process", "ties": "efron"}, "Breslow"),
        ({"at": "agee=3"}, "Did you mean 'age'"),
        ({"at": "age=old"}, "must be a number"),
        ({"at": "stage=IV"}, "no category 'IV'"),
        ({"at": "arm=other"}, "no value 'other'"),
        ({"at": "60"}, "--at takes"),
        ({"ess": 10}, "--ess"),
        ({"standardise": True}, "no option 'standardise'"),
        ({"where": "event=false"}, "no events"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(bfcox.InputError, match=translate_flags(message)):
        bfcox.fit(simulate_trial(), **{**TRIAL, **options})


def test_the_lessons_frailty_model_of_lung():
    frame = bfcox.example("lung").dropna()
    options = {"covariates": LESSON, "frailty": "inst", "ties": "breslow", "standardize": True}
    fit = bfcox.fit(frame, **LUNG, **options, ess=10_000)
    published = [0.0965, -0.288, 0.583, 0.294, -0.180, -0.0221, -0.200, 0.282]
    # Three times the Monte Carlo error of the lesson's run and this one together.
    assert fit.to_frame()["mean"].tolist() == pytest.approx(published, abs=0.008)
    assert fit.n == 167 and fit.c_index == pytest.approx(0.655, abs=0.002)


def test_the_lessons_hazard_ratio_of_sex():
    frame = bfcox.example("lung").dropna()
    fit = bfcox.fit(frame, **LUNG, arm="sex", control=1, ties="breslow", ess=10_000)
    assert fit.hazard_ratios["sex"].median == pytest.approx(0.63, abs=0.005)


@pytest.mark.parametrize("model", ["weibull", "cox"])
def test_the_lessons_c_index_of_the_microbiome(shared, model):
    frame = pd.read_csv(shared / "data/survival/worked_examples/microbiome_simulated.csv")
    counts = frame.iloc[:, 3:]
    fractions = counts.div(counts.sum(axis=1), axis=0)
    genera = np.log(fractions.loc[:, (fractions >= 1e-3).mean() >= 0.3] + 1e-6)
    fit = bfcox.fit(time=frame.Event_time, event=frame.Event, covariates=genera, model=model)
    assert len(fit.hazard_ratios) == 28 and fit.c_index == pytest.approx(0.76, abs=0.007)


@pytest.mark.parametrize("name", ["Leuk", "Leukfr"])
def test_the_published_bugs_tables(name):
    frailty = (
        {"frailty": "pair", "frailty_prior": "gamma(0.001, 0.001)"} if name == "Leukfr" else {}
    )
    frame = bfcox.example("freireich").rename(columns={"weeks": "time", "relapse": "event"})
    frame["Z"] = np.where(frame.arm == "placebo", 0.5, -0.5)
    fit = bfcox.fit(frame, **BUGS, **frailty)
    expected = BUGS_SUMMARIES[name]
    actual = {"beta": fit.parameters["Z"], "sigma": fit.parameters.get("frailty_sd")}
    for node in expected.keys() & actual.keys():
        error = np.hypot(expected[node].mc_error, actual[node].mcse)
        assert actual[node].mean == pytest.approx(expected[node].mean, abs=3 * error)
    curves = fit.survival([{"Z": 0.5}, {"Z": -0.5}], np.unique(frame.time[frame.event == 1])).curves
    for curve, arm in zip(curves, ("placebo", "treat"), strict=True):
        published = [expected[f"S.{arm}[{j}]"].mean for j in range(1, 18)]
        assert curve.at_times.survival == pytest.approx(published, abs=0.008)
    if frailty:  # a long run of JAGS, which has 1,160 effective draws of sigma
        assert (actual["beta"].mean, actual["beta"].sd) == pytest.approx((1.602, 0.437), abs=0.015)
        assert (actual["sigma"].mean, actual["sigma"].median) == pytest.approx(
            (0.232, 0.156), abs=0.02
        )


def test_a_curve_names_the_categories_that_it_assumes():
    fit = bfcox.fit(simulate_trial(), **COLUMNS, covariates="age,stage,site", reference="stage=II")
    (default,) = fit.survival(times=[50]).curves
    (explicit,) = fit.survival({"stage": "II", "site": "north"}, times=[50]).curves
    assert default.name == explicit.name == "stage=II, site=north"
    assert default.at_times.survival == explicit.at_times.survival
    assert fit.survival({"site": "south"}).curves[0].name == "site=south, stage=II"
