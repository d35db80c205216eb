"""Text of a stopping rule, and of the estimate that is adjusted for it."""

import math

from bfcox.base import formats
from bfcox.base.presentation import register_formatter
from bfcox.sequential.estimation import AdjustedEstimate
from bfcox.sequential.spec import StoppingRuleSpec
from bfcox.sequential.spending_family import Spending

_TITLES = {"constant": "constant", "obrien-fleming": "O'Brien-Fleming", "pocock": "Pocock"}


@register_formatter(StoppingRuleSpec)
def format_stopping_rule(rule: StoppingRuleSpec) -> str:
    clauses = [_format_h1_clause(rule), _format_h0_clause(rule)]
    if rule.harm:
        clauses.append(f"for harm at a Bayes factor of {rule.harm:.4g}")
    text = "stop " + ", ".join(filter(None, clauses)) if any(clauses) else "never stop"
    if rule.min_events:
        text += f"; not before {rule.min_events:,} events"
    return text + (f"; end at {rule.max_events:,.0f} events" if rule.max_events else "")


@register_formatter(AdjustedEstimate)
def format_adjusted_estimate(estimate: AdjustedEstimate) -> str:
    label = f"{100 * estimate.level:g}% CI "
    hr = formats.format_estimate(estimate.hr, estimate.lower, estimate.upper, label)
    sidedness = "one-sided" if estimate.sides == 1 else "two-sided"
    return f"median-unbiased HR {hr}, {sidedness} p {formats.format_p_value(estimate.p, '= ')}"


def _format_h1_clause(rule: StoppingRuleSpec) -> str | None:
    if rule.alpha and rule.spending and not rule.spending.is_constant:
        return f"for H1 by {_format_family(rule.spending)} spending of alpha {rule.alpha:g}"
    if rule.upper == math.inf:
        return None
    statistic = "BF10 and E" if rule.needs_e_value else "BF10"
    alpha = f" (alpha {rule.alpha:g})" if rule.alpha else ""
    if rule.stated_alpha and not rule.is_sealed:
        alpha = f", or higher where alpha {rule.stated_alpha:g} requires it"
    return f"for H1 at {statistic} >= {_format_thresholds(rule.upper)}{alpha}"


def _format_h0_clause(rule: StoppingRuleSpec) -> str | None:
    binding = " (binding)" if rule.binding else " (not binding)" if rule.alpha else ""
    if rule.futility and rule.power:
        family = _format_family(rule.futility)
        return f"for futility by {family} spending of beta {1 - rule.power:g}{binding}"
    return f"for H0 at BF10 <= {_format_thresholds(rule.lower)}{binding}" if rule.lower else None


def _format_family(spending: Spending) -> str:
    return _TITLES.get(spending.family, f"Hwang-Shih-DeCani ({spending.gamma:g})")


def _format_thresholds(thresholds: float | tuple[float, ...]) -> str:
    if not isinstance(thresholds, tuple):
        return f"{thresholds:.4g}"
    cells = [f"{value:.4g}" if 0 < value < math.inf else "none" for value in thresholds]
    return " / ".join(cells) + " by look"
