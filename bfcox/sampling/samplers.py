"""Sampler selection, with fallback from the built-in sampler to Stan."""

from collections.abc import Callable

from bfcox.base.errors import EstimationError
from bfcox.sampling.draws import CONVERGENCE_ADVICE, Sampler, SamplerFailure
from bfcox.sampling.metropolis import BuiltinSampler
lazy from bfcox.sampling.stan.nuts import StanSampler


def run_with_sampler[Outcome](
    sampler_name: str, job: Callable[[type[Sampler]], Outcome]
) -> Outcome:
    """Run `job` with the chosen sampler; under "auto", again with Stan if the built-in fails."""
    cause = ""
    if sampler_name != "stan":
        try:
            return job(BuiltinSampler)
        except SamplerFailure as failure:
            cause = f"The built-in sampler failed its diagnostics: {failure}. "
            if sampler_name == "builtin":
                raise EstimationError(f"{cause}Use `--sampler stan`.") from None
    try:
        return job(StanSampler)
    except SamplerFailure as failure:
        raise EstimationError(
            f"{cause}Stan's draws failed their diagnostics: {failure}. {CONVERGENCE_ADVICE}"
        ) from None
    except EstimationError as error:
        raise EstimationError(f"{cause}{error}") from error
