"""A design's assumptions, as sentences for a protocol."""

import math

import numpy as np

from bfcox.base import formats
from bfcox.planning.assumptions import Assumptions


def format_assumptions(assumptions: Assumptions) -> list[str]:
    sentences = [
        _format_enrolment(assumptions),
        f"They are allocated {assumptions.allocation:.4g}:1, treated to control.",
    ]
    if len(assumptions.hazards) == 1:
        median = formats.format_number(math.log(2) / assumptions.hazards[0])
        sentences.append(f"Control times are exponential, with a median of {median}.")
    elif assumptions.hazards:
        hazards = _format_piecewise(assumptions.hazards, assumptions.breaks)
        sentences.append(f"The control hazard is {hazards}.")
    if assumptions.dropout_rate:
        sentences.append(f"Drop-out has a hazard of {assumptions.dropout_rate:.3g} in both arms.")
    else:
        sentences.append("Nobody drops out.")
    if not assumptions.has_constant_effect:
        sentences.append(format_effect_periods(assumptions))
    if len(assumptions.stratum_hrs) > 1:
        strata = zip(assumptions.stratum_hrs, assumptions.stratum_shares, strict=True)
        multipliers = ", ".join(f"{hr:.4g} in {fraction:.0%}" for hr, fraction in strata)
        sentences.append(
            f"That hazard is multiplied by {multipliers} of the patients. Randomisation and"
            " analysis are stratified accordingly."
        )
    if assumptions.covariate_hr:
        sentences.append(
            "The analysis adjusts for a Normal covariate with an HR of"
            f" {assumptions.covariate_hr:.4g} per SD. The control hazard is that at its mean."
        )
    return sentences


def format_effect_periods(assumptions: Assumptions) -> str:
    """One sentence on an effect that varies with follow-up."""
    breaks, _, fractions = assumptions.split_periods(np.empty(0))
    if fractions.tolist() == [0, 1]:
        return f"The effect begins at a follow-up of {breaks[0]:g}."
    periods = _format_piecewise(fractions, breaks)
    return f"Over follow-up, the share of the log HR that acts is {periods}."


def _format_enrolment(assumptions: Assumptions) -> str:
    if not assumptions.accrual:
        return f"{assumptions.n:,} patients enrol all at the start."
    rates = _format_piecewise(
        assumptions.enrolment_rate.rates[0], assumptions.accrual_breaks, assumptions.accrual
    )
    return (
        f"{assumptions.n:,} patients enrol from time 0 to"
        f" {formats.format_number(assumptions.accrual)}; per unit of time, {rates}."
    )


def _format_piecewise(
    values: tuple[float, ...] | np.ndarray,
    breaks: tuple[float, ...] | np.ndarray,
    end: float = math.inf,
) -> str:
    """A step function, without the intervals that start at or after `end`."""
    steps = [
        f"{formats.format_number(value)} from time {start:g}"
        for value, start in zip(values[1:], breaks, strict=True)
        if start < end
    ]
    return ", then ".join([formats.format_number(values[0]), *steps])
