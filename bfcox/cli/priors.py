"""`bfcox priors`."""

from bfcox.api.options.priors import DescribePriorOptions
from bfcox.base.results import Result
lazy from bfcox.api.describe_prior import describe_prior
lazy from bfcox.priors.named import named_priors


def run_priors(options: DescribePriorOptions) -> Result:
    if options.is_set("spec", "output"):
        return describe_prior.__wrapped__(options)  # type: ignore[attr-defined]
    return named_priors()
