"""The text of `describe_prior`."""

from bfcox.base.presentation import register_formatter
from bfcox.priors.summary import PriorSummary


@register_formatter(PriorSummary)
def format_prior_summary(result: PriorSummary) -> str:
    return (
        f"{result.prior.label}\n"
        f"  On the log HR  {result.prior.spec('.4g')}\n"
        f"  Hazard ratio   median {result.median:.3g}, 95% within {result.lower:.3g} to"
        f" {result.upper:.3g}\n"
        f"  P(HR < 1)      {result.p_below_1:.3f}\n"
        f"  Worth          {result.events:,.1f} events in a trial with equal arms"
    )
