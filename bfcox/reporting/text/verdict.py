"""The headline of a `BayesFactor`: the strength and the direction of the evidence."""

import math

from bfcox.base import formats
from bfcox.evidence.hypotheses import Hypotheses
from bfcox.evidence.results import BayesFactor
from bfcox.reporting.text.evidence import (
    format_grade,
    format_non_proportionality,
    format_period_ratios,
)

_LOG_BF_TOLERANCE = 0.005  # smaller differences between log Bayes factors are reported as none
_MIN_PROBABILITY = 1e-12  # keeps log odds finite
_SHAPE_SUFFIXES = {
    "constant": "",
    "delayed": " after a delay",
    "waning": " at first",
    "averaged": " for all or part of follow-up",
}


def format_headline(result: BayesFactor) -> str:
    """Up to three sentences. Neither harm nor a changing effect is reported as no effect."""
    direction = format_direction(result)
    favours_harm = _leans_to_harm(result) and (result.log_bf_harm or 0) > 0
    hides_change = result.hazard_ratio_changes and result.log_bf10 < 0
    if favours_harm or _may_hide_harm(result) or hides_change:
        bf10 = formats.format_ratio(result.log_bf10)
        sentences = [direction, f"For H1 ({_format_h1(result)}), BF10 = {bf10}."]
        return " ".join(filter(None, [*sentences, _format_margin_figures(result)]))
    return " ".join(
        filter(None, [_format_verdict(result), _format_margin_figures(result), direction])
    )


def format_direction(result: BayesFactor) -> str:
    """The sign and time course of the effect, where BF10 alone omits them or would mislead."""
    return f"{_format_side(result)} {_format_time_course(result)}".strip()


def _format_h1(result: BayesFactor) -> str:
    return result.hypotheses.h1_text + _SHAPE_SUFFIXES[result.shape]


def _format_verdict(result: BayesFactor) -> str:
    log_bf10 = result.log_bf10
    if abs(log_bf10) < _LOG_BF_TOLERANCE:
        return "The data favour neither hypothesis."
    favoured, other, region = ("H1", "H0", _format_h1(result))
    if log_bf10 < 0:
        favoured, other, region = ("H0", "H1", result.hypotheses.h0_text)
    factor = formats.format_ratio(abs(log_bf10))
    strength = _compute_log_strength(result)
    if strength <= 0:
        return (
            f"The data are inconclusive, though the Bayes factor for {favoured} ({region}) over"
            f" {other} is {factor}."
        )
    grade = format_grade(strength)
    separator = ":" if grade == format_grade(log_bf10) else ", but with a margin that is only"
    return (
        f"The data favour {favoured} ({region}) over {other} by a factor of {factor}{separator}"
        f" {grade} evidence."
    )


def _compute_log_strength(result: BayesFactor) -> float:
    """The log of the factor to grade, for the hypothesis that BF10 favours.

    With a margin it is the minimum of the Bayes factor, the posterior odds of H1's region (or their
    inverse, for H0) and, for H1, the e-value.
    """
    if (probability := result.posterior.p_h1_region) is None:
        return abs(result.log_bf10)
    probability = min(max(probability, _MIN_PROBABILITY), 1 - _MIN_PROBABILITY)
    log_odds = math.log(probability / (1 - probability))
    if result.log_bf10 < 0:
        return min(-result.log_bf10, -log_odds)
    return min(result.log_bf10, result.log_e, log_odds)


def _format_margin_figures(result: BayesFactor) -> str:
    if (probability := result.posterior.p_h1_region) is None:
        return ""
    return (
        f"Against the margin, E = {formats.format_ratio(result.log_e)}, and the posterior"
        f" probability of H1's region is {formats.format_probability(probability)}."
    )


def _format_time_course(result: BayesFactor) -> str:
    if result.hazard_ratio_changes:
        return format_non_proportionality(result.periods, favours_h0=result.log_bf10 < 0)
    return format_period_ratios(result.periods) if result.shape != "constant" else ""


def _leans_to_harm(result: BayesFactor) -> bool:
    """Whether the data support harm more than H1.

    The two Bayes factors have different priors, so one for harm below 1 counts only if the estimate
    is on the side of harm too.
    """
    harm, log_bf_harm = result.hypotheses.harm, result.log_bf_harm
    if harm is None or log_bf_harm is None or log_bf_harm <= result.log_bf10 + _LOG_BF_TOLERANCE:
        return False
    estimate = result.cox.hr if result.cox else result.posterior.median
    is_above_h0 = estimate > math.exp(sum(harm.h0[0]) / 2)
    return log_bf_harm > 0 or is_above_h0 == math.isinf(harm.h1[0][1])


def _may_hide_harm(result: BayesFactor) -> bool:
    """Whether `log_bf_harm` is missing although the estimate's whole interval is harmful."""
    harm = result.hypotheses.harm
    if harm is None or result.log_bf_harm is not None:
        return False
    lower, upper = map(formats.safe_exp, harm.h1[0])
    estimate = result.cox or result.posterior
    return lower < estimate.lower and estimate.upper <= upper


def _format_side(result: BayesFactor) -> str:
    hypotheses, harm, log_bf_harm = result.hypotheses, result.hypotheses.harm, result.log_bf_harm
    if harm and log_bf_harm is not None and _leans_to_harm(result):
        return _format_harm(log_bf_harm, harm)
    if harm and _may_hide_harm(result):
        return (
            f"The data point the other way, to harm ({harm.h1_text}), though its Bayes factor"
            " could not be computed."
        )
    if not hypotheses.is_two_sided or result.log_bf10 <= 0 or result.shape != "constant":
        return ""
    lower, upper = hypotheses.h0[0]
    median = result.posterior.median
    side = "lower" if median < math.exp((lower + upper) / 2) else "higher"
    ratio = formats.format_hazard_ratio(median)
    if not lower <= 0 <= upper:
        return f"The hazard ratio, {ratio}, is {side} than H0 has it."
    treated = result.treated.name if result.treated and not result.approximate else "treatment"
    return f"The hazard is {side} with {treated} (HR {ratio})."


def _format_harm(log_bf_harm: float, harm: Hypotheses) -> str:
    """For data on the opposite side from a one-sided H1. `harm` has that side as its H1."""
    factor = f"harm ({harm.h1_text}) over H0 is {formats.format_ratio(log_bf_harm)}"
    if log_bf_harm <= 0:
        return f"The data lean the other way, but the Bayes factor for {factor}."
    return (
        f"The data point the other way: the Bayes factor for {factor},"
        f" {format_grade(log_bf_harm)} evidence of harm."
    )
