"""The thresholds of a solved rule under another prior.

A threshold that is derived from an error rate belongs to one prior. Under another, it is solved
again for the same looks.
"""

from dataclasses import replace

import numpy as np

from bfcox.priors.distributions import Prior
from bfcox.sequential.calibration import convert_to_thresholds
from bfcox.sequential.spending import compute_alpha_spent, solve_stages
from bfcox.sequential.stopping import StoppingRule


def is_prior_independent(rule: StoppingRule) -> bool:
    """Whether every prior gives the same critical z values for H1 at the rule's boundaries."""
    is_solved_as_constant = rule.alpha and not rule.has_alpha_spending and len(rule.planned) > 1
    return bool(
        rule.nominal_alpha
        and rule.has_formula
        and rule.z_scale.is_one_sided
        and not is_solved_as_constant
    )


def solve_for_prior(rule: StoppingRule, prior: Prior) -> StoppingRule:
    """`rule`, at the looks of its boundaries, with the thresholds that it has under `prior`."""
    looks, scale = rule.boundaries, replace(rule.z_scale, prior=prior)
    other = replace(rule, scale=scale)
    if not (looks and (rule.nominal_alpha or rule.futility)) or prior == rule.z_scale.prior:
        return other
    if rule.alpha and not rule.has_alpha_spending:
        # A stated lower threshold may lie above the solved upper one under this prior.
        solvable = other if rule.futility or rule.binding else replace(other, lower=0.0)
        stages = solvable.solve_boundaries(
            [look.events for look in looks],
            final=looks[-1].final,
            safety=[look.safety for look in looks],
            efficiency=[look.efficiency for look in looks],
        ).stages
    elif rule.nominal_alpha and not scale.is_one_sided:
        spent = compute_alpha_spent(rule.z_scale, rule.stages, binding=rule.binding).tolist()
        unsolved = [
            replace(stage, alpha=alpha) if np.isfinite(look.upper) else stage
            for look, stage, alpha in zip(looks, rule.stages, spent, strict=True)
        ]
        stages = solve_stages(scale, unsolved, binding=rule.binding).stages
    else:
        stages = rule.stages
    boundaries = []
    for look, upper, lower in zip(looks, *convert_to_thresholds(scale, stages), strict=True):
        upper = upper if rule.nominal_alpha else look.upper
        lower = min(upper, lower if rule.futility else look.lower)
        boundaries.append(look.with_thresholds(upper, lower, look.harm))
    return replace(other, boundaries=tuple(boundaries))
