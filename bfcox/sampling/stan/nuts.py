"""The Stan sampler: draws and densities of stan/survival.stan, in standard coordinates.

The numpy likelihood only defines those coordinates: an error in it lowers efficiency, without bias.
"""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from bfcox.cox.likelihood.risk_sets import Floats
from bfcox.cox.likelihood.risk_sums import compute_efron_fractions
from bfcox.priors.distributions import Component, Normal, StudentT
from bfcox.priors.nuisance import HalfPrior
from bfcox.sampling.coordinates import Target
from bfcox.sampling.draws import CHAIN_COUNT, CONVERGENCE_ADVICE, Batch, Sampler
from bfcox.sampling.likelihoods import Weibull
from bfcox.sampling.model import Regression
from bfcox.sampling.proposal import Proposal
from bfcox.sampling.stan import runner
from bfcox.sampling.stan.log_density import evaluate_log_density

PROGRAM = "survival"
_METROPOLIS_STEPS = 10


class StanSampler(Sampler):
    name = "stan"
    max_draws = 1_000_000

    def get_batch_size(self, index: int) -> int:
        return 4000 * 2 ** min(max(index - 1, 0), 3)

    def check_diagnostics(self, log_weights: Sequence[Floats]) -> dict[str, float]:
        """No further check: each batch has already passed R-hat, ESS and divergence checks."""
        return {"divergences": 0}

    def compute_log_density(self, standard: Floats) -> Floats:
        return self._evaluate_standard(standard)[1]

    def _evaluate_standard(self, standard: Floats) -> tuple[Floats, Floats]:
        """`Target.evaluate_standard`, with Stan's density."""
        points, log_jacobian = self.target.transform_standard(standard)
        return points, compute_stan_log_density(self.target, points) + log_jacobian

    def _draw_batch(self, count: int, rng: np.random.Generator) -> Batch:
        target, data = self.target, build_stan_data(self.target)
        if target.is_point and target.model.size == 2:  # no free parameter
            return self._build_batch(rng.random((2, count)), rng)
        batches = []

        def select_checked(run: runner.StanDraws) -> dict[str, Floats]:
            standard = target.standardize_points(_to_points(target, data, run.variables), rng)
            batches.append(batch := self._build_batch(standard, rng))
            return target.model.select_reported(
                batch.points[:, batch.path], has_arm=not target.is_point
            )

        runner.sample_until_converged(
            PROGRAM,
            data,
            checked=select_checked,
            seed=int(rng.integers(2**31)),
            draws=count // CHAIN_COUNT,
            advice=CONVERGENCE_ADVICE,
            inits=_draw_initial_values(target, data, rng),
        )
        return batches[-1]

    def _build_batch(self, standard: Floats, rng: np.random.Generator) -> Batch:
        target = self.target
        points, density = self._evaluate_standard(standard)
        # Any prior but a single Normal may give separate modes, between which NUTS cannot move.
        # Metropolis steps that propose a fresh log HR can.
        for _ in range(
            0 if target.is_point or isinstance(target.prior, Normal) else _METROPOLIS_STEPS
        ):
            proposed = np.vstack([rng.random(len(density)), standard[1:]])
            new_points, new_density = self._evaluate_standard(proposed)
            accepted = new_density + rng.standard_exponential(len(density)) > density
            standard[0, accepted], density[accepted] = proposed[0, accepted], new_density[accepted]
            points[:, accepted] = new_points[:, accepted]
        path = np.arange(len(density)).reshape(CHAIN_COUNT, -1)
        return Batch(standard, points, density, path, log_weights=np.empty(0))


def compute_stan_log_density(target: Target, points: Floats) -> Floats:
    """The Stan program's log-likelihood plus all log priors at `points` (size, points)."""
    # With the log HR free and unbounded, Stan adds no Jacobian for it.
    data = build_stan_data(target) | {"A": 1, "least": -math.inf, "most": math.inf}
    dummy_log_prior = 0.0
    if target.is_point:
        # `log_prob` needs a parameter, so a fixed log HR gets a prior that is subtracted below.
        data |= {"C": 1, "arm_weight": [1], "arm_prior": [[target.lower, 1, 0]]}
        dummy_log_prior = -math.log(2 * math.pi) / 2
    parameters = np.hstack(list(to_stan_parameters(data, target.model, points).values()))
    distinct, inverse_index = np.unique(parameters, axis=0, return_inverse=True)
    density = evaluate_log_density(PROGRAM, data, distinct)[inverse_index.ravel()]
    return density - dummy_log_prior - np.log(compute_frailty_scales(data, points[-1])).sum(axis=0)


def build_stan_data(target: Target) -> dict[str, Any]:
    """The `data` block of stan/survival.stan for `target`."""
    model, settings = target.model, target.model.settings
    risk, frailty = model.likelihood.risk, settings.frailty_prior
    weibull = model.likelihood if isinstance(model.likelihood, Weibull) else None
    stages = risk.sums.stages
    group = np.empty(0, int) if model.group is None else model.group
    events = np.bincount(group, risk.event[: len(group)], model.group_count)
    return {
        "N": model.row_count,
        "event": risk.event.astype(int),
        "treated": model.design[:, 0],
        "P": len(model.names),
        "X": model.design[:, model.covariates],
        "G": model.group_count,
        "group": group + 1,
        "group_events": events,
        "T": len(risk.power),
        "power": risk.power,
        "baseline_weight": risk.offset,
        "stages": len(stages),
        "stage_rows": [stage.shape[0] for stage in stages],
        "stage_entries": [stage.nnz for stage in stages],
        "row_start": np.concatenate([stage.indptr for stage in stages]) + 1,
        "column": np.concatenate([stage.indices for stage in stages]) + 1,
        "entry": np.concatenate([stage.data for stage in stages]),
        **_build_running_sum_data(model),
        "W": model.likelihood.shape_count,
        "log_time": weibull.log_time if weibull else [],
        "L": len(weibull.late_rows) if weibull else 0,
        "late": weibull.late_rows + 1 if weibull else [],
        "log_span": weibull.log_span if weibull else [],
        "A": int(not target.is_point),
        "least": target.lower,
        "most": target.upper,
        "C": len(target.prior.components),
        "arm_weight": [weight for weight, _ in target.prior.components],
        "arm_prior": [to_stan_prior(component) for _, component in target.prior.components],
        "covariate_prior": to_stan_prior(settings.covariate_prior),
        "sd_prior": to_stan_prior(frailty.distribution)
        if isinstance(frailty, HalfPrior)
        else [0, 0, 0],
        "precision_prior": (
            [0, 0] if isinstance(frailty, HalfPrior) else [frailty.shape, frailty.rate]
        ),
    }


def to_stan_parameters(
    data: Mapping[str, Any], model: Regression, points: Floats
) -> dict[str, Floats]:
    """Points as the program's parameters, each shaped (points, size)."""
    return {
        "arm": points[: data["A"]].T,
        "log_shape": points[model.log_shape].T,
        "coefficients": points[model.covariates].T,
        "raw_frailty": (points[model.frailties] / compute_frailty_scales(data, points[-1])).T,
        "log_sd": points[model.size - bool(model.group_count) :].T,
    }


def compute_frailty_scales(data: Mapping[str, Any], log_sd: Floats) -> Floats:
    """Approximate posterior SDs (groups, points), by which the program divides the frailties."""
    scales: Floats = (np.exp(-2 * log_sd) + data["group_events"][:, None]) ** -0.5
    return scales


def to_stan_prior(prior: Component) -> list[float]:
    """(location, scale, degrees of freedom), with 0 degrees of freedom for a Normal."""
    return [prior.loc, prior.scale, prior.df if isinstance(prior, StudentT) else 0]


def _build_running_sum_data(model: Regression) -> dict[str, Any]:
    """Each term's index in the rows' cumulative sums; S = 0 where those sums do not apply."""
    sets, stratum = model.sets, model.stratum
    if isinstance(model.likelihood, Weibull) or model.has_late_entry:
        return {"S": 0, "stratum_rows": [], "last": [], "E": 0, "last_survivor": [], "share": []}
    rows = np.bincount(stratum)
    at_risk, stratum_offsets = sets.count_at_risk(), (np.cumsum(rows) - rows)[sets.stratum]
    # Index 1 holds a zero, for sets without survivors.
    last = 1 + stratum_offsets + at_risk
    sums = {"S": len(rows), "stratum_rows": rows}
    if len(model.likelihood.risk.power) == len(sets):
        return sums | {"last": last, "E": 0, "last_survivor": [], "share": []}
    set_index, fraction = compute_efron_fractions(sets)
    survivor = np.where(at_risk > sets.events, last - sets.events, 1)[set_index]
    return sums | {
        "last": last[set_index],
        "E": len(fraction),
        "last_survivor": survivor,
        "share": fraction,
    }


def _draw_initial_values(
    target: Target, data: Mapping[str, Any], rng: np.random.Generator
) -> list[dict[str, Floats]]:
    standard, _ = Proposal.create_standard(target.model.size).draw_coordinates(CHAIN_COUNT, rng)
    standard[0] = (np.arange(CHAIN_COUNT) + 0.5) / CHAIN_COUNT
    values = to_stan_parameters(data, target.model, target.transform_standard(standard)[0])
    present = {name: value for name, value in values.items() if value.size}
    return [{name: value[chain] for name, value in present.items()} for chain in range(CHAIN_COUNT)]


def _to_points(target: Target, data: Mapping[str, Any], variables: Mapping[str, Floats]) -> Floats:
    model = target.model
    flattened = {name: values.reshape(-1, values.shape[-1]).T for name, values in variables.items()}
    points = np.zeros((model.size, next(iter(flattened.values())).shape[1]))
    points[0] = target.lower if target.is_point else flattened["arm"]
    if model.likelihood.shape_count:
        points[model.log_shape] = flattened["log_shape"]
    if model.names:
        points[model.covariates] = flattened["coefficients"]
    if model.group_count:
        points[-1] = flattened["log_sd"]
        points[model.frailties] = flattened["raw_frailty"] * compute_frailty_scales(
            data, points[-1]
        )
    return points
