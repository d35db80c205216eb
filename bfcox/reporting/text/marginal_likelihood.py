"""Text of a `MarginalLikelihood`."""

from bfcox.base.presentation import register_formatter
from bfcox.evidence.bridge.marginal import MarginalLikelihood


@register_formatter(MarginalLikelihood)
def format_marginal_likelihood(result: MarginalLikelihood) -> str:
    return (
        f"log marginal likelihood = {result.log_marginal:.4f}"
        f" (Monte Carlo error {result.error:.2g}; bridge sampling, {result.draws:,} draws)"
    )
