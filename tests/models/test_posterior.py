"""The likelihoods and posteriors of the three models, by the built-in sampler."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import integrate, special, stats

import bfcox
from bfcox.evidence.bridge.estimator import estimate_log_ratio
from bfcox.models.posterior import sample_posterior
from bfcox.sampling.coordinates import Target
from bfcox.sampling.diagnostics import ess_bulk, ess_mean
from bfcox.sampling.laplace.lattice import Lattice
from bfcox.sampling.metropolis import BuiltinSampler, pareto_k
from bfcox.sampling.model import build_regression
from bfcox.sampling.proposal import Proposal, compute_score_logpdf
from tests.reference.bugs_examples import BUGS_SUMMARIES
from tests.regressions import (
    estimate_evidence,
    integrate_log_grid,
    list_risk_sets,
    resolve_settings,
    simulate_table,
    standardise_covariates,
    tables,
)

NORMAL = bfcox.prior("normal(0, 1)")
MODELS = st.sampled_from(["cox", "weibull", "gamma-process"])
BUGS = {"model": "gamma-process", "baseline_confidence": 0.001, "baseline_rate": 0.1}


def build_model(table, ties="efron", **options):
    return build_regression(table, ties, resolve_settings(options))


@given(tables, MODELS)
def test_patients_who_share_their_covariates_give_the_density_of_all_their_rows(table, model):
    coarse = [
        replace(covariate, values=np.round(covariate.values / 15)) for covariate in table.covariates
    ]
    model = build_model(replace(table, covariates=tuple(coarse)), model=model)
    points = np.random.default_rng(0).normal(size=(model.size, 1)).repeat(3, axis=1)
    points[0] = -1, 0, 2  # the priors in the density do not depend on the arm
    row_by_row = model.likelihood(model.compute_predictor(points), points[model.log_shape])
    assert np.ptp(model.compute_log_density(points) - row_by_row) < 1e-9


def load_leukaemia(**frailty):
    columns = {"time": "weeks", "event": "relapse", "arm": "arm", "control": "6-MP"}
    return bfcox.Trial(bfcox.example("freireich"), **columns, **frailty).table


def sample_bugs_posterior(**frailty):
    options = BUGS | {"frailty_prior": "gamma(0.001, 0.001)", "sampler": "builtin"}
    wide = bfcox.prior("normal(0, 1000)")
    return sample_posterior(
        load_leukaemia(**frailty), wide, resolve_settings(options), ties="efron", min_ess=20_000
    )


def integrate_over_rate(log_density):
    """Over the log of a positive rate, by the trapezium rule."""
    logs = np.linspace(-60, 12, 3601)
    return special.logsumexp(log_density(np.exp(logs)) + logs) + np.log(0.02)


def compute_centred_predictor(table, arm, slope):
    return (
        arm * (table.treated - table.treated.mean()) + slope * standardise_covariates(table)[:, 0]
    )


def test_gamma_process_is_the_poisson_model_with_its_increments_integrated_out():
    table, c, r = simulate_table(1, 25, strata=2, late=True, grid=30), 2.0, 0.03
    sets = list(list_risk_sets(table))

    def compute_expected(arm, slope):
        risk, total = np.exp(compute_centred_predictor(table, arm, slope)), stats.norm.logpdf(slope)
        for stratum, time, at_risk, failing in sets:
            later = [t for s, t, *_ in sets if s == stratum and t > time]
            width = min(later, default=table.time[table.stratum == stratum].max()) - time
            counts, means = failing[at_risk, None], risk[at_risk, None]
            total += integrate_over_rate(
                lambda jump, counts=counts, means=means, width=width: (
                    stats.poisson.logpmf(counts, means * jump).sum(axis=0)
                    + (c * r * width - 1) * np.log(jump)
                    - c * jump
                )
            )
        return total

    model = build_model(table, model="gamma-process", baseline_confidence=c, baseline_rate=r)
    actual = model.compute_log_density(np.array([[0.7, -1], [0.2, 0.5], [0, 0]]))
    assert actual[0] - actual[1] == pytest.approx(
        compute_expected(0.7, 0.2) - compute_expected(-1, 0.5)
    )


def test_weibull_is_scipys_with_its_rates_integrated_out():
    table = simulate_table(2, 25, strata=2, late=True)
    unit = stats.gmean(table.time[table.event])
    crude = table.event.sum() / np.sum(table.time - table.start) * unit

    def compute_expected(arm, log_k, slope):
        risk, k = np.exp(compute_centred_predictor(table, arm, slope)), np.exp(log_k)

        def compute_log_density(rate, rows):
            times = stats.weibull_min(k, scale=unit * np.outer(risk[rows], rate) ** (-1 / k))
            time, event, start = (x[rows, None] for x in (table.time, table.event, table.start))
            terms = np.where(event, times.logpdf(time), times.logsf(time)) - times.logsf(start)
            return terms.sum(axis=0) + stats.gamma.logpdf(rate, 0.01, scale=crude / 0.01)

        return stats.norm.logpdf([log_k, slope]).sum() + sum(
            integrate_over_rate(lambda rate, s=s: compute_log_density(rate, table.stratum == s))
            for s in range(2)
        )

    points = np.array([[0.7, 0.3, 0.2, 0], [-1, -0.4, 0.5, 0]])
    actual = build_model(table, model="weibull").compute_log_density(points.T)
    assert actual[0] - actual[1] == pytest.approx(
        compute_expected(*points[0, :3]) - compute_expected(*points[1, :3])
    )


def test_weibull_keeps_an_event_at_time_zero_and_ignores_a_censoring_there():
    table = simulate_table(3, covariates=0)
    first = np.flatnonzero(table.event)[0]
    time = table.time.copy()
    time[first] = 0
    at_zero = estimate_evidence(replace(table, time=time.copy()), model="weibull")
    time[first] = time[time > 0].min() / 2
    assert (
        at_zero.log_bf10 == estimate_evidence(replace(table, time=time), model="weibull").log_bf10
    )
    censored = np.flatnonzero(~table.event)[0]
    time[censored] = 0
    kept = estimate_evidence(replace(table, time=time), model="weibull")
    left_out = estimate_evidence(replace(table, time=time).take(time > 0), model="weibull")
    assert kept.log_bf10 == pytest.approx(left_out.log_bf10, abs=1e-3)


@pytest.mark.parametrize("name", ["weibull", "gamma-process"])
def test_bayes_factors_under_the_full_likelihoods(name):
    model = build_model(load_leukaemia(), model=name)
    shapes = [np.linspace(-1, 1.5, 60)] * model.likelihood.shape_count

    def compute_log_density(arm, *shape):
        return model.compute_log_density(np.array([arm, *shape, 0 * arm]))

    one = integrate_log_grid(
        lambda arm, *shape: compute_log_density(arm, *shape) + NORMAL.logpdf(arm),
        np.linspace(-2, 5, 70),
        *shapes,
    )
    null = (
        integrate_log_grid(lambda k: compute_log_density(0 * k, k), *shapes)
        if shapes
        else compute_log_density(np.zeros(1))[0]
    )
    result = estimate_evidence(load_leukaemia(), model=name)
    assert abs(result.log_bf10 - (one - null)) < 4 * result.error


@given(tables, MODELS)
def test_gradients_equal_finite_differences(table, name):
    model = build_model(table, model=name, covariate_prior="t(0.2, 2, 3)")
    point, steps = np.random.default_rng(0).normal(0, 0.4, model.size - 1), np.eye(model.size - 1)

    def expand_at(point):
        return model.compute_quadratic(point, np.zeros(model.row_count))

    slopes = [
        (expand_at(point + 1e-5 * e).value - expand_at(point - 1e-5 * e).value) / 2e-5
        for e in steps
    ]
    assert expand_at(point).gradient == pytest.approx(slopes, abs=1e-5)


@settings(max_examples=25)
@given(tables, MODELS, st.sampled_from([(-np.inf, np.inf), (0.2, 0.9), (0.3, 0.3)]))
def test_standard_coordinates_invert_and_carry_their_jacobian(table, name, bounds):
    model, rng = build_model(table, model=name), np.random.default_rng(0)
    target = Target(Lattice(model), NORMAL, *bounds)
    standard, _ = Proposal.create_standard(model.size).draw_coordinates(1, rng)
    nudged = standard + 1e-7 * np.eye(model.size, model.size + 1, 1)
    points, density = target.evaluate_standard(nudged)
    used = np.r_[not target.is_point, np.ones(model.size - 2), model.group_count].astype(bool)
    assert target.standardize_points(points, rng)[used] == pytest.approx(nudged[used], abs=1e-7)
    jacobian = np.linalg.slogdet((points[:, 1:] - points[:, :1])[np.ix_(used, used)] / 1e-7)[1]
    arm_prior = 0 if target.is_point else NORMAL.logpdf(points[0, 0])
    assert density[0] == pytest.approx(
        model.compute_log_density(points)[0] + arm_prior + jacobian, abs=1e-4
    )


def test_a_fitted_proposal_follows_its_stated_density():
    rng = np.random.default_rng(0)
    pilot, log_density = Proposal.create_standard(5).draw_coordinates(20_000, rng)

    def compute_skewed_logpdf(x):
        return stats.skewnorm.logpdf(x[1:-1], -3).sum(axis=0) + np.log(4 * x[0] * x[-1])

    draws, log_density = Proposal.fit_to_draws(
        pilot, compute_skewed_logpdf(pilot) - log_density
    ).draw_coordinates(50_000, rng)
    weights = np.exp(compute_skewed_logpdf(draws) - log_density)
    assert weights.mean() == pytest.approx(1, abs=0.01)
    assert weights.var() < 0.3


@pytest.mark.parametrize("shape", [0.2, 0.9])
def test_pareto_k(shape):
    weights = stats.genpareto.rvs(shape, size=400_000, random_state=0)
    assert pareto_k(weights) == pytest.approx(shape, abs=0.1)


@pytest.mark.parametrize(
    "spec", ["half-normal(0, 2)", "Half-Cauchy(0.5)", "half-t(0, 1, 4)", "gamma(2, 0.3)"]
)
def test_frailty_priors_are_densities_that_read_back(spec):
    prior = resolve_settings({"frailty_prior": spec}).frailty_prior
    assert integrate.quad(lambda s: np.exp(prior.logpdf(s)), -30, 30)[0] == pytest.approx(1)
    assert resolve_settings({"frailty_prior": str(prior)}).frailty_prior == prior


@pytest.mark.parametrize(("frailty", "truth"), [(None, -510.036), ("inst", -510.322)])
def test_lungs_marginal_likelihoods(frailty, truth):
    """The reference comes from importance sampling and from Stan, to within 0.002."""
    covariates = "age,sex,ph.ecog,ph.karno,pat.karno,meal.cal,wt.loss"
    columns = {"time": "time", "event": "status", "event_value": 2, "covariates": covariates}
    table = bfcox.Trial(bfcox.example("lung").dropna(), frailty=frailty, **columns).table
    model = build_model(table, "breslow")
    target = Target(Lattice(model), NORMAL, 0, 0)
    batch = BuiltinSampler(target, 0).get_batch(24)
    proposal = Proposal.create_standard(model.size)
    standard, log_proposal = proposal.draw_coordinates(16_000, np.random.default_rng(1))
    at_draws = batch.log_density - compute_score_logpdf(batch.standard[1:-1])
    result = estimate_log_ratio(
        at_draws[batch.path], (target.evaluate_standard(standard)[1] - log_proposal)[None]
    )
    assert abs(result.log_ratio - truth) < 0.002 + 3 * result.error < 0.015


def test_leukfr_as_in_jags():
    """JAGS 4.3.1 with 120,000 draws, whose own errors are about 0.003 (beta) and 0.006 (sigma)."""
    posterior = sample_bugs_posterior(frailty="pair")
    beta, sigma = posterior.coefficients[..., 0], posterior.frailty_sd
    assert (beta.mean(), beta.std()) == pytest.approx((1.602, 0.437), abs=0.015)
    assert (sigma.mean(), np.median(sigma)) == pytest.approx((0.232, 0.156), abs=0.02)
    assert min(ess_bulk(sigma), ess_mean(sigma)) >= 20_000


@pytest.mark.parametrize(("name", "frailty"), [("Leuk", None), ("Leukfr", "pair")])
def test_the_published_bugs_tables(name, frailty):
    posterior, table = sample_bugs_posterior(frailty=frailty), load_leukaemia()
    nodes = {"beta": posterior.coefficients}
    for arm, label in enumerate(["treat", "placebo"]):
        hazards = posterior.sample_cumulative_hazard([arm], np.unique(table.time[table.event]))
        nodes |= {f"S.{label}[{j + 1}]": np.exp(-draws) for j, draws in enumerate(hazards.T)}
    for node, draws in nodes.items():
        expected = BUGS_SUMMARIES[name][node]
        assert abs(draws.mean() - expected.mean) < 4 * np.hypot(expected.mc_error, expected.sd / 60)
        assert draws.std() == pytest.approx(expected.sd, rel=0.08)


def test_cox_hazard_without_covariates_has_the_nelson_aalen_mean():
    table = replace(simulate_table(4, 100, 0, strata=2, late=True, grid=20), treated=None)
    sets = [
        (t, failing.sum() / at_risk.sum()) for s, t, at_risk, failing in list_risk_sets(table) if s
    ]
    times, jumps = np.transpose(sets)
    draws = sample_posterior(
        table, NORMAL, resolve_settings({}), ties="breslow"
    ).sample_cumulative_hazard([], [0, *times], 1)
    assert draws.mean(axis=0) == pytest.approx([0, *np.cumsum(jumps)], rel=0.04)


def test_weibull_recovers_its_parameters_in_the_users_units():
    table = simulate_table(5, 4000, covariates=0, log_hr=-0.7)
    table = replace(table, time=7 * np.sqrt(table.time))  # shape 2, and scale 70 in the controls
    posterior = sample_posterior(
        table, NORMAL, resolve_settings({"model": "weibull"}), ties="efron"
    )
    scale, shape = posterior.sample_weibull_parameters([0])
    for draws, truth in ((scale, 70), (shape, 2), (posterior.coefficients, -0.7)):
        assert abs(draws.mean() - truth) < 3 * draws.std() < 0.2 * abs(truth)
    assert posterior.sample_cumulative_hazard([0], [50])[:, 0] == pytest.approx(
        (50 / scale) ** shape
    )


def test_frailties_and_coefficients_come_back_under_the_users_labels():
    table = simulate_table(6, 300, groups=5)
    (x,) = table.covariates
    frail = table.group == 3
    table = replace(
        table, time=np.where(frail, table.time / 100, table.time), group=2 * table.group
    )
    posterior = sample_posterior(table, NORMAL, resolve_settings({}), ties="efron")
    assert posterior.frailties.mean(axis=(0, 1)).argmax() == 6
    rescaled = replace(table, covariates=(replace(x, values=x.values / 12),))
    other = sample_posterior(rescaled, NORMAL, resolve_settings({}), ties="efron")
    assert other.coefficients == pytest.approx(posterior.coefficients * [1, 12])
    assert posterior.names == ["arm", "x0"]
