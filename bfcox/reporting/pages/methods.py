"""The methods paragraph of a report."""

from bfcox.base.values import parse_list
from bfcox.committee.closed_report import ComparisonSection
from bfcox.evidence.results import BayesFactor
from bfcox.reporting.text.bayes_factor import (
    format_comparison,
)
from bfcox.reporting.text.evidence import (
    format_shape,
)
from bfcox.reporting.text.report import format_error_claim

_LOOKS_TEXT: dict[str | None, str] = {
    None: "The data hold no enrolment dates, so the decision rests on all the data at once, as if"
    " any earlier planned look had been made and had not stopped the trial.",
    "calendar": "Looks are in calendar time: each uses only the patients enrolled, and the"
    " follow-up and events seen, by its date.",
    "log": "The looks are those of the trial's log, each as it was computed from the data of its"
    " day.",
    "replay": "The data hold no enrolment dates, so the trajectory is a replay of the rows with"
    " their complete follow-up, and the decision rests on all the data alone.",
}
_MODEL_NAMES = {
    "cox": "Cox's partial likelihood",
    "weibull": "a Weibull model",
    "gamma-process": "a Cox model with a gamma-process baseline",
}


def format_methods(analysis: BayesFactor, section: ComparisonSection) -> str:
    mode = section.monitoring.mode if section.monitoring else None
    hypotheses, adjustment = analysis.hypotheses, analysis.adjustment
    model = _MODEL_NAMES[analysis.model]
    model += f" with {analysis.ties.capitalize()}'s method for ties" if analysis.ties else ""
    for key, phrase in (
        ("strata", "stratified by"),
        ("covariates", "adjusted for"),
        ("frailty", "with a Normal frailty for"),
    ):
        if key in adjustment:
            model += f", {phrase} {', '.join(parse_list(adjustment[key]))}"
    prior = analysis.prior.spec(".4g")
    prior = f"'{analysis.prior.name}', that is {prior}" if analysis.prior.name else prior
    computation = "by adaptive quadrature, to within 0.000001 in its logarithm"
    if analysis.sampler:
        error = f"{analysis.log_bf10_error:.2g}"
        computation = f"by bridge sampling, with a Monte Carlo error of {error} in its logarithm"
    return (
        f"The hazard ratio (HR) of {format_comparison(analysis)} was analysed by {model}."
        f" The Bayes factor BF10 compares H1 ({hypotheses.h1_text}) with H0 ({hypotheses.h0_text})."
        f" The prior on the log HR was {prior}, truncated to a hypothesis's region and"
        " renormalised; the posterior and its interval use the whole prior. BF10 was computed"
        f" {computation}.{_format_caveats(analysis)} The rule was to {section.rule}."
        f" {_LOOKS_TEXT[mode]} {format_error_claim(section)}"
    )


def _format_caveats(analysis: BayesFactor) -> str:
    text = ""
    if analysis.shape != "constant":
        text += f" Under H1 the effect was {format_shape(analysis.shape, analysis.changes)}."
    if analysis.competing:
        text += " Competing events were censored, so the hazard ratio is cause-specific."
    return text
