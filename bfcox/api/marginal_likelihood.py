"""`bfcox.marginal_likelihood`."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bfcox.api.options.analysis import SamplingOptions
from bfcox.base.errors import EstimationError, InputError
from bfcox.base.keywords import translate_error_flags
from bfcox.evidence.bridge.function_sources import parse_chains, unconstrain_function
from bfcox.evidence.bridge.marginal import MarginalLikelihood, estimate_marginal_likelihood
from bfcox.sampling.draws import SamplerFailure
lazy from bfcox.evidence.bridge import stan_sources


@translate_error_flags()
def marginal_likelihood(
    draws: Any,
    log_density: Any = None,
    *,
    data: Any = None,
    lower: ArrayLike | None = None,
    upper: ArrayLike | None = None,
    vectorized: bool = False,
    seed: int | None = None,
) -> MarginalLikelihood:
    """Estimate a log marginal likelihood by bridge sampling.

    Parameters
    ----------
    draws
        Posterior draws in the order drawn, shaped (draws,), (draws, parameters) or
        (chains, draws, parameters); or a fit from cmdstanpy's `sample`.
    log_density
        The log of likelihood times prior, with all constants: a function of one draw, a
        `bridgestan.StanModel` (array draws are then its `param_names()`, constrained), or the
        fit's `CmdStanModel` or Stan file.
    data
        The data of a cmdstanpy fit, unless it was fit_or_chains as a file that is still there.
    lower, upper
        Bounds on a function's parameters: one number, or one for each parameter.
    vectorized
        The function takes all draws at once, and returns one value for each.
    seed
        Decides the points at which the density is tried; 0 by default.

    Returns
    -------
    MarginalLikelihood
        `log_marginal`, its Monte Carlo standard `error`, the number of `draws`, and the `overlap`
        (0 to 1) of the posterior with the distribution fitted to it. The difference between two
        models' `log_marginal` is their log Bayes factor.

    Raises
    ------
    InputError
        If the draws, the density and the bounds do not fit together.
    EstimationError
        If the chains have not converged or do not follow the density.

    Examples
    --------
    >>> import numpy as np
    >>> rng = np.random.default_rng(1)
    >>> result = bfcox.marginal_likelihood(rng.normal(size=4000), lambda x: -x * x / 2)
    >>> round(result.log_marginal, 1)  # log(2 pi) / 2
    0.9
    """
    rng = np.random.default_rng(SamplingOptions(seed=0 if seed is None else seed).seed)
    if callable(draws):
        raise InputError("The draws come first, and the log density second.")
    if callable(log_density):
        if data is not None:
            raise InputError("`data` is for a Stan fit. A function takes one draw, and no more.")
        chains, density = unconstrain_function(draws, log_density, lower, upper, vectorized)
    else:
        if lower is not None or upper is not None:
            raise InputError("A Stan program states its own bounds: leave out `lower` and `upper`.")
        fit_or_chains = draws if hasattr(draws, "stan_variables") else parse_chains(draws)
        chains, density = stan_sources.unconstrain_stan_model(fit_or_chains, log_density, data, rng)
    try:
        return estimate_marginal_likelihood(chains, density, rng)
    except SamplerFailure as failure:
        raise EstimationError(f"No marginal likelihood can be estimated: {failure}.") from None
