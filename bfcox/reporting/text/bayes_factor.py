"""The text of a `BayesFactor`."""

from collections.abc import Sequence
from typing import Any

from bfcox.base import formats
from bfcox.base.formats import format_count, format_p_value, format_table
from bfcox.base.presentation import register_formatter
from bfcox.evidence.borrowing import PriorPart
from bfcox.evidence.results import Arm, BayesFactor
from bfcox.priors.borrowing import split_prior
from bfcox.priors.distributions import Prior
from bfcox.priors.summary import summarise_prior
from bfcox.reporting.tables.evidence import build_period_table, build_shape_table
from bfcox.reporting.text.evidence import format_competing_events, format_shape
from bfcox.reporting.text.verdict import format_headline

type Fact = tuple[str, str]  # (label, text) of one line of a summary

_NON_PROPORTIONALITY_LEVEL = 0.05  # below this p-value, the hazard ratio "may change"
_CONFLICT_LEVEL = 0.05
_MAX_PRINTED_COMPONENTS = 6
_UNPLANNED_PERIODS_NOTE = (
    "The periods were not planned: they part at the median event time. To weigh an effect that"
    " changes, fix a shape and its change points beforehand."
)

register_formatter(BayesFactor, "headline")(format_headline)


@register_formatter(BayesFactor)
def format_bayes_factor(result: BayesFactor) -> str:
    ratio = "cause-specific hazard ratio" if result.competing else "hazard ratio"
    title = f"{format_comparison(result)} (the {ratio} is treated over control)"
    lines = [title, result.headline, "", formats.format_labelled_rows(list_facts(result))]
    if len(result.shapes) > 1:
        lines += ["", format_table(*build_shape_table(result.shapes))]
    if result.periods:
        lines += ["", format_table(*build_period_table(result.periods))]
    if result.periods and not result.changes:
        lines.append(_UNPLANNED_PERIODS_NOTE)
    return "\n".join([*lines, *result.notes])


def format_comparison(result: BayesFactor) -> str:
    """The names of the two arms, or the published hazard ratio."""
    if result.cox and result.approximate:
        return f"Published hazard ratio {formats.format_hazard_ratio(result.cox.hr)}"
    assert result.treated and result.control
    return f"{result.treated.name} against {result.control.name}"


def format_posterior_caveat(result: BayesFactor) -> str:
    """A suffix for the posterior's label, where the effect may not be constant."""
    return ", if constant" if result.shape != "constant" or result.hazard_ratio_changes else ""


def format_method(result: BayesFactor) -> str:
    if result.approximate:
        return "approximate, from the " + result.method.replace("-", " ")
    parts = [f"{result.model.capitalize()} model"]
    parts += [f"{result.ties.capitalize()}'s method for ties"] if result.ties else []
    if result.sampler is None:
        return ", ".join([*parts, "exact (quadrature)"])
    return ", ".join([*parts, f"bridge sampling ({result.sampler} sampler)"])


def list_facts(result: BayesFactor) -> list[Fact]:
    """The labelled lines of the summary."""
    facts = [("Hypotheses", str(result.hypotheses))]
    if result.shape != "constant":
        facts.append(("Shape under H1", format_shape(result.shape, result.changes)))
    return [
        *facts,
        ("Prior on log HR", _format_prior(result.prior)),
        *_list_data_facts(result),
        *_list_evidence_facts(result),
        *_list_classical_facts(result),
        *_list_prior_facts(result),
        ("Method", format_method(result)),
    ]


def _format_prior(prior: Prior) -> str:
    formula = ""
    if prior.name:
        is_simple = len(prior.components) <= 2
        formula = f": {prior.spec('.3g')}" if is_simple else f": a mixture with SD {prior.sd:.3g}"
    summary = summarise_prior(prior)
    ratios = formats.format_estimate(summary.median, summary.lower, summary.upper, "95% within ")
    events = f"{summary.events:,.{int(summary.events < 10)}f}"
    return f"{prior.label}{formula}; median HR {ratios}, worth {events} events"


def _list_data_facts(result: BayesFactor) -> list[Fact]:
    arms = (("Treated", result.treated), ("Control", result.control))
    facts = [(role, _format_arm(arm)) for role, arm in arms if arm]
    if result.flow:
        facts.append(("Rows", str(result.flow)))
    for name, value in result.adjustment.items():
        facts.append((name.replace("_", " ").capitalize(), _format_adjustment(value)))
    if result.competing:
        facts.append(("Competing events", format_competing_events(result.competing)))
    return facts


def _format_arm(arm: Arm) -> str:
    events = format_count(arm.events, "event")
    return events if arm.n is None else f"{arm.name}: {events} in {format_count(arm.n, 'patient')}"


def _format_adjustment(value: Any) -> str:
    if isinstance(value, list):
        return ", ".join(value)
    return f"{value:.4g}" if isinstance(value, float) else str(value)


def _list_evidence_facts(result: BayesFactor) -> list[Fact]:
    caveat = format_posterior_caveat(result)
    return [
        ("BF10, cause-specific" if result.competing else "BF10", _format_bf10(result)),
        (f"Posterior HR{caveat}", str(result.posterior)),
        *(
            (f"P(HR < {ratio:g}){caveat}", formats.format_probability(probability))
            for ratio, probability in result.posterior.below.items()
        ),
        ("P(H1)", format_p_h1(result)),
    ]


def format_p_h1(result: BayesFactor) -> str:
    """`p_h1` or, if it is lower, the probability of H1's region under the whole prior."""
    text = f"{formats.format_probability(result.p_h1)}, at prior odds of {result.prior_odds:g} to 1"
    probability = result.posterior.p_h1_region
    if probability is None or probability >= result.p_h1:
        return text
    region_text = f"{formats.format_probability(probability)}, under the whole prior"
    return region_text if result.prior_odds == 1 else f"{region_text}; {text}"


def _format_bf10(result: BayesFactor) -> str:
    text = f"{formats.format_ratio(result.log_bf10)} (log {result.log_bf10:.4f}"
    if result.log_bf10_range:
        minimum, maximum = map(formats.format_ratio, result.log_bf10_range)
        return f"{text}); rounding allows {minimum} to {maximum}"
    return f"{text} +- {result.log_bf10_error:.4f})" if result.sampler else f"{text})"


def _list_classical_facts(result: BayesFactor) -> list[Fact]:
    facts = []
    if result.cox is None:
        facts.append(("Cox estimate", "the maximum-likelihood HR does not exist for these data"))
    elif not result.approximate:
        label = "Cox estimate, no frailty" if "frailty" in result.adjustment else "Cox estimate"
        facts.append((label, f"{result.cox}, p {format_p_value(result.cox.p, '= ')}"))
    if result.log_rank and result.log_rank.df:
        p = format_p_value(result.log_rank.p, "= ")
        label = "Log-rank, unadjusted" if "covariates" in result.adjustment else "Log-rank"
        facts.append((label, f"chi-square {result.log_rank.chi_square:.2f}, p {p}"))
    if test := result.proportional_hazards:
        finding = "the HR may change" if test.p < _NON_PROPORTIONALITY_LEVEL else "no clear change"
        if result.hazard_ratio_changes:
            finding = "the HR CHANGES"
        facts.append(("Proportional hazards", f"{finding}, p {format_p_value(test.p, '= ')}"))
    return facts


def _list_prior_facts(result: BayesFactor) -> list[Fact]:
    facts = _list_component_facts(result.prior_parts)
    if (p := result.prior_conflict_p) is not None:
        facts.append(("Prior check", _format_conflict(result.prior, p)))
    return facts


def _list_component_facts(parts: Sequence[PriorPart]) -> list[Fact]:
    facts = []
    if borrowed := [part for part in parts if part.is_borrowed]:
        facts.append(("Borrowed part", _format_weights(borrowed)))
    if len(parts) <= _MAX_PRINTED_COMPONENTS:
        for number, part in enumerate(parts, 1):
            role = "" if not borrowed else ", borrowed" if part.is_borrowed else ", vague"
            facts.append((f"Prior part {number}", f"{part.spec}{role}: {_format_weights([part])}"))
    return facts[1:] if len(borrowed) == 1 and len(facts) > 1 else facts


def _format_weights(parts: Sequence[PriorPart]) -> str:
    before = formats.format_probability(sum(part.prior_weight for part in parts))
    after = formats.format_probability(sum(part.posterior_weight for part in parts))
    return f"weight {before} before the data, {after} after"


def _format_conflict(prior: Prior, p: float) -> str:
    is_conflict = p < _CONFLICT_LEVEL
    if split_prior(prior):
        finding = f"{'the data CONFLICT' if is_conflict else 'no conflict'} with the borrowed part"
    else:
        finding = "the data CONFLICT with it" if is_conflict else "no conflict"
    return f"{finding}, p {format_p_value(p, '= ')}"
