"""Sample the joint model with stan/joint.stan, and convert its draws to the units of the data."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from bfcox.base.errors import InputError
from bfcox.cox.classical.regressors import Regressors, build_regressors
from bfcox.cox.likelihood.risk_sets import Floats
from bfcox.data.table import TIE_TOLERANCE, SurvivalTable
from bfcox.models.joint.stan_data import Spells, build_stan_data, cut_at_visits
from bfcox.models.joint.visits import Visits
from bfcox.priors.distributions import Prior
from bfcox.sampling.likelihoods import StepHazard, build_gamma_process_likelihood, round_to_grid
from bfcox.sampling.settings import ModelSpec
from bfcox.sampling.stan import runner
from bfcox.sampling.stan.install import print_status
from bfcox.sampling.stan.nuts import to_stan_prior

PROGRAM = "joint"
_ADVICE = (
    "Try the logarithm of a skewed marker, fewer markers, or a wider --visit-window to join"
    " measurements that were taken close together."
)
# The initial variance of a parameter in warm-up. That of a standardised latent value is 1.
_PARAMETER_VARIANCE = 0.01
_CURVE_DRAWS = 4000


@dataclass(frozen=True)
class JointPosterior:
    """The joint model's `RegressionPosterior`. Its columns are the arm, covariates and markers.

    `spells` is the follow-up split at each visit. `columns` has a row per spell, in which each
    marker is carried forward from its last measurement, and is at its mean before the first.
    """

    coefficients: Floats
    scales: Floats
    centres: Floats
    marker_model: dict[str, Floats]
    settings: dict[str, Any]
    diagnostics: dict[str, float]
    spells: SurvivalTable
    columns: Regressors
    baseline: StepHazard
    risk_sums: Floats  # (chains, draws, event times)
    sampler = "stan"
    frailty_sd = frailties = shape = None

    def sample_cumulative_hazard(self, x: ArrayLike, times: ArrayLike, stratum: int = 0) -> Floats:
        """Draws of H(t | x), with the markers held at their values in x; (draws, times)."""
        baseline, in_stratum = self.baseline, self.baseline.stratum == stratum
        shift = (self.coefficients @ (np.asarray(x, dtype=float) - self.centres)).ravel()
        thinning = slice(None, None, max(len(shift) // _CURVE_DRAWS, 1))
        rates = self.risk_sums.reshape(len(shift), -1)[thinning, in_stratum] + baseline.risk.offset
        rng = np.random.default_rng([stratum, self.settings["seed"]])
        increments = rng.gamma(baseline.risk.power[in_stratum], 1 / rates)
        step_indices = np.searchsorted(baseline.time[in_stratum], times, side="right")
        hazard: Floats = np.insert(np.cumsum(increments, axis=1), 0, 0, axis=1)[:, step_indices]
        return hazard * np.exp(np.minimum(shift[thinning], 600))[:, None]


@dataclass(frozen=True)
class _MarkerScaling:
    """The centres and scales of the markers and the time scale, which make the priors unit-free."""

    centres: Floats
    scales: Floats
    time: float

    def standardise_visits(self, visits: Visits) -> Visits:
        values = round_to_grid((visits.values - self.centres) / self.scales)
        return replace(visits, time=round_to_grid(visits.time / self.time), values=values)


def sample_joint(
    table: SurvivalTable, visits: Visits, arm_prior: Prior, spec: ModelSpec, min_ess: float
) -> JointPosterior:
    """Sample until each reported parameter has `min_ess` effective draws.

    Raises an EstimationError if the diagnostics fail.
    """
    spells, fixed = cut_at_visits(table, visits), build_regressors(table)
    marker_count, has_arm = len(visits.names), int(table.treated is not None)
    scaling = _MarkerScaling(
        np.nanmean(visits.values, axis=0),
        np.nanstd(visits.values, axis=0, ddof=1),
        float(np.sqrt(np.mean(visits.time**2))),
    )
    _reject_collinear_markers(scaling.standardise_visits(visits))
    centres = fixed.matrix.mean(axis=0)
    scales = np.append(np.ones(has_arm), fixed.matrix[:, has_arm:].std(axis=0, ddof=1))
    # The program takes the markers first and the arm last.
    covariates = np.roll(round_to_grid((fixed.matrix - centres) / scales), -has_arm, axis=1)
    order = np.arange(marker_count + len(scales))
    order = np.append(np.roll(order[marker_count:], has_arm), order[:marker_count])

    stratum = np.zeros(len(table), np.intp) if table.stratum is None else table.stratum
    baseline = build_gamma_process_likelihood(
        replace(table, stratum=stratum),
        spells.sets,
        spec.baseline_confidence,
        spec.baseline_rate,
    )
    standard_spells = replace(spells, visits=scaling.standardise_visits(spells.visits))
    data = build_stan_data(scaling.standardise_visits(visits), standard_spells, covariates) | {
        "increment_shape": baseline.risk.power,
        "increment_rate": baseline.risk.offset,
        "covariate_prior": to_stan_prior(spec.covariate_prior),
        "has_arm": has_arm,
        "components": len(arm_prior.components),
        "arm_weight": [weight for weight, _ in arm_prior.components],
        "arm_prior": [to_stan_prior(part) for _, part in arm_prior.components],
    }
    columns = _carry_markers_forward(spells, fixed, scaling.centres)

    def get_reported_draws(run: runner.StanDraws) -> dict[str, Floats]:
        effects = np.moveaxis(run.variables["beta"][..., order], -1, 0)
        named = dict(zip(columns.names, effects, strict=True))
        return named | _extract_marker_draws(run.variables, visits.names, scaling)

    print_status(f"Sampling the joint model of {len(visits.time):,} visits. This can take minutes.")
    run = runner.sample_until_converged(
        PROGRAM,
        data,
        checked=get_reported_draws,
        seed=spec.seed,
        draws=max(int(0.4 * min_ess), 300),
        warmup=300,
        min_ess=min_ess,
        adapt_delta=0.85,
        advice=_ADVICE,
        omit=("line_z", "missing_z"),
        sig_figs=8,
        inits=0.3,
        inv_metric=_build_inverse_metric(data),
    )
    all_scales = np.append(scales, scaling.scales)
    return JointPosterior(
        coefficients=run.variables["beta"][..., order] / all_scales,
        scales=all_scales,
        centres=np.append(centres, scaling.centres),
        marker_model=_extract_marker_draws(run.variables, visits.names, scaling),
        settings={
            "model": "joint",
            **baseline.record,
            "covariate_prior": str(spec.covariate_prior),
            "correlation_prior": "LKJ(2)",
            "seed": spec.seed,
        },
        diagnostics={"divergences": run.divergences, "draws": run.log_density.size},
        spells=spells.table,
        columns=columns,
        baseline=baseline,
        risk_sums=run.variables["risk_sum"],
    )


def _reject_collinear_markers(visits: Visits) -> None:
    """Reject a marker that is linear in the others: its noise SD would be 0, with no posterior."""
    complete = visits.values[~np.isnan(visits.values).any(axis=1)]
    if len(np.unique(complete, axis=0)) > 2 * len(visits.names) + 10:
        eigenvalues = np.linalg.eigvalsh(np.atleast_2d(np.cov(complete, rowvar=False)))
        if eigenvalues[0] < TIE_TOLERANCE:
            raise InputError(f"These markers are collinear: {', '.join(visits.names)}.")


def _build_inverse_metric(data: Mapping[str, Any]) -> Floats:
    """The diagonal of Stan's initial inverse metric: the parameters, then the latent values."""
    markers, lines = data["M"], 2 * data["M"]
    pairs = markers * (markers - 1) // 2 + lines * (lines - 1) // 2
    parameters = 2 * markers + data["C"] + 2 * lines + pairs
    latent = data["N_imputed"] * lines + data["spells"] @ (markers - data["measured"])
    return np.repeat([_PARAMETER_VARIANCE, 1], [parameters, latent])


def _carry_markers_forward(spells: Spells, fixed: Regressors, means: Floats) -> Regressors:
    start_visits = spells.visits
    carried = pd.DataFrame(start_visits.values).groupby(start_visits.patient).ffill().to_numpy()
    matrix = np.hstack(
        [fixed.matrix[start_visits.patient], np.where(np.isnan(carried), means, carried)]
    )
    return Regressors(matrix, fixed.names + start_visits.names, fixed.terms + start_visits.names)


def _extract_marker_draws(
    variables: Mapping[str, Floats], names: tuple[str, ...], scaling: _MarkerScaling
) -> dict[str, Floats]:
    """Draws of each marker's equation, unscaled, then of the intercept and slope correlations."""
    count = len(names)
    line_scales = np.append(scaling.scales, scaling.scales / scaling.time)
    mean, sd = variables["line_mean"] * line_scales, variables["line_sd"] * line_scales
    pairs = list(combinations(range(count), 2))
    draws = {}
    for m, name in enumerate(names):
        intercept = mean[..., m] + scaling.centres[m]
        for pair_index, (response, predictor) in enumerate(pairs):
            if response == m:
                slope = variables["regression"][..., pair_index] * scaling.scales[m]
                draws[f"{name}: on {names[predictor]}"] = slope / scaling.scales[predictor]
                intercept = (
                    intercept - slope / scaling.scales[predictor] * scaling.centres[predictor]
                )
        draws[f"{name}: intercept"] = intercept
        draws[f"{name}: intercept SD"] = sd[..., m]
        draws[f"{name}: slope"] = mean[..., count + m]
        draws[f"{name}: slope SD"] = sd[..., count + m]
        draws[f"{name}: noise SD"] = variables["noise_sd"][..., m] * scaling.scales[m]
    factor = variables["line_correlation_factor"]
    lines = [f"{name} {part}" for part in ("intercept", "slope") for name in names]
    for first, second in combinations(range(len(lines)), 2):
        correlation = (factor[..., first, :] * factor[..., second, :]).sum(axis=-1)
        draws[f"correlation of {lines[first]} and {lines[second]}"] = correlation
    return draws
