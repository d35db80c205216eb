"""`bfcox.describe_prior`."""

from bfcox.api.options.priors import DescribePriorOptions
from bfcox.api.public_api import public_api
from bfcox.base.errors import InputError
from bfcox.priors.spec import prior
from bfcox.priors.stored import save_priors
from bfcox.priors.summary import PriorSummary, summarise_prior


@public_api(DescribePriorOptions)
def describe_prior(options: DescribePriorOptions) -> PriorSummary:
    """Summarise a prior by its hazard ratio quantiles and its effective number of events.

    Returns
    -------
    PriorSummary
        With the hazard ratio's `median`, `lower` and `upper`, `p_below_1`, and `events`.

    Examples
    --------
    >>> bfcox.describe_prior("median 0.8, 95% within 0.5 to 1.3")
    """
    if options.spec is None:
        raise InputError("Name one prior, as in `bfcox priors trials -o FILE`.")
    resolved_prior = prior(options.spec)
    if options.output is not None:
        save_priors(options.output, [resolved_prior], [{"from": options.spec}])
    return summarise_prior(resolved_prior)
