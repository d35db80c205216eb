"""Text of a `CredibleInterval`, which fits, meta-analyses and subgroup analyses share."""

from bfcox.base.formats import format_estimate
from bfcox.base.presentation import register_formatter
from bfcox.models.summaries import CredibleInterval


@register_formatter(CredibleInterval)
def format_credible_interval(interval: CredibleInterval) -> str:
    return format_estimate(interval.median, interval.lower, interval.upper)
