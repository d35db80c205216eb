"""The words for a trial's type I error. Every statement about it comes from here."""

from bfcox.base.presentation import register_formatter
from bfcox.sequential.error_control import Basis, ErrorControl

_PROVISO = "if no look was timed by the results"
_REASONS = {
    Basis.NO_UPPER: "The rule never stops for H1.",
    Basis.E_VALUE: (
        "Under H0, the e-value ever reaches a threshold with a probability of at most 1 over that"
        " threshold, whenever the looks are."
    ),
    Basis.SOLVED: (
        "The thresholds are solved for it by a large-sample formula, from the information at each"
        f" look. It holds {_PROVISO}."
    ),
    Basis.SIMULATED: (
        "The thresholds are solved at the level that the design's simulation found for this effect"
        f" shape. It holds under the design's assumptions, {_PROVISO}."
    ),
    Basis.LIMITED: (
        "The plan states both alpha and thresholds. They are raised where they would spend more"
        f" than alpha, and never lowered; remove 'upper' to spend all of it. It holds {_PROVISO}."
    ),
    Basis.STATED: (
        "The stated thresholds spend this much at the trial's looks, by a large-sample formula,"
        f" {_PROVISO}."
    ),
    Basis.SEALED: (
        "The trial goes on under the thresholds sealed in its log, which do not hold {claim} at"
        " these looks{outcome}."
    ),
    Basis.OVERRULED: (
        "A binding stop for H0 was overruled, so the thresholds do not hold {claim}{outcome}."
    ),
    Basis.UNBOUNDED: (
        "The events at the looks are not all known, and without them the thresholds give no bound."
    ),
    Basis.AMENDED: (
        "The analysis, the data or the thresholds were amended after an unblinded look, so"
        " {claim} no longer holds."
    ),
    Basis.RESCHEDULED: (
        "The looks or the size were amended after an unblinded look, so {claim} no longer holds."
    ),
    Basis.ENDED_EARLY: (
        "The trial was ended early after an unblinded look, and spent the rest of its alpha. If"
        " the results prompted that, {claim} does not hold."
    ),
    Basis.CORRECTED: (
        "A correction replaced a look that could have stopped for H1, and the alpha of that look is"
        " spent again. Unless it could not have been acted on, {claim} does not hold."
    ),
    Basis.PROMPTED: (
        "The boundary was crossed at an unplanned look, soon after a safety look had shown the"
        " results. If those prompted it, {claim} does not hold."
    ),
    Basis.MISSPECIFIED: (
        "Logged thresholds assumed more information than this analysis has, so {claim} does not"
        " hold."
    ),
}


@register_formatter(ErrorControl, "reason")
def format_reason(control: ErrorControl) -> str:
    nominal = control.nominal_alpha
    claim = f"the planned alpha of {nominal:g}" if nominal else "a bound of 1 over the threshold"
    outcome = ": this is what they spend, by a large-sample formula"
    if control.alpha is None:
        outcome = ". What they spend is not known before the last look"
    return _REASONS[control.basis].format(claim=claim, outcome=outcome)


@register_formatter(ErrorControl)
def format_error_control(control: ErrorControl) -> str:
    rate = "not assured" if control.alpha is None else f"at most {control.alpha:.3g}"
    return f"Type I error: {rate}. {control.reason}"
