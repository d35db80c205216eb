"""Error rates under prior-data conflict, by the prior's distance from the true effect."""

import math
from dataclasses import replace

from bfcox.planning.results import PriorConflict
from bfcox.planning.sized_design import SizedDesign
from bfcox.planning.solving import DesignSpec
from bfcox.priors.distributions import Mixture, Prior
from bfcox.priors.summary import compute_effective_events
from bfcox.sequential.stopping import StoppingRule

_MIN_INFORMATIVE_EVENTS = 8  # twice the effective number of events of normal(0, 1)
_DISTANCES = (-3, -2, -1, 0, 1, 2, 3)
_ONE_SD_PROBABILITY = 0.841344746  # the standard Normal CDF at 1


def compute_prior_conflicts(
    spec: DesignSpec, sized_design: SizedDesign, has_h1: bool
) -> tuple[PriorConflict, ...]:
    """Type I error and power with the prior shifted to each distance; empty for a vague prior.

    The distances are -3 to 3 prior SDs, and those of the unshifted prior from H0 and H1. Thresholds
    solved for alpha control it under any prior, so the default thresholds replace them here.
    """
    scale = sized_design.rule.z_scale
    if compute_effective_events(scale.prior) < _MIN_INFORMATIVE_EVENTS:
        return ()
    rule = sized_design.rule
    if spec.rule.alpha:
        has_margin = scale.hypotheses.point_null is None
        rule = StoppingRule(min_events=rule.min_events, scale=scale, needs_e_value=has_margin)
    centre = scale.prior.quantile(0.5)
    sd = (
        scale.prior.quantile(_ONE_SD_PROBABILITY) - scale.prior.quantile(1 - _ONE_SD_PROBABILITY)
    ) / 2
    true_log_hrs = [scale.edge, spec.scenario.mean_log_hr] if has_h1 else [scale.edge]
    actual_distances = [round((true_log_hr - centre) / sd, 6) + 0.0 for true_log_hr in true_log_hrs]

    def shift_design(true_log_hr: float, distance: float) -> SizedDesign:
        prior = _shift_prior(scale.prior, true_log_hr - distance * sd - centre)
        shifted_rule = replace(rule, scale=replace(scale, prior=prior))
        return replace(
            sized_design, rule=shifted_rule.solve_boundaries(sized_design.events, final=True)
        )

    conflicts, mean_scenario = [], replace(spec.scenario, effect=spec.scenario.mean_log_hr)
    for distance in sorted({*map(float, _DISTANCES), *actual_distances}):
        null = shift_design(scale.edge, distance)
        null = replace(null, assumptions=null.assumptions.without_periods())
        if not rule.binding:
            null = replace(null, rule=null.rule.without_futility())
        power = (
            shift_design(true_log_hrs[1], distance).compute_power(mean_scenario)
            if has_h1
            else math.nan
        )
        conflicts.append(
            PriorConflict(
                distance, float(null.compute_stop_probabilities(scale.edge).h1.sum()), float(power)
            )
        )
    return tuple(conflicts)


def _shift_prior(prior: Prior, shift: float) -> Prior:
    weights, components = zip(*prior.components, strict=True)
    return Mixture(
        weights, [replace(component, loc=component.loc + shift) for component in components]
    )
