"""Summary statistics of posterior draws."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from bfcox.base import formats
from bfcox.base.presentation import Presentable
from bfcox.cox.likelihood.risk_sets import Floats
from bfcox.sampling.diagnostics import ess_bulk, ess_mean, ess_tail, r_hat

QUANTILES = (0.5, 0.025, 0.975)


@dataclass(frozen=True)
class CredibleInterval(Presentable):
    """A posterior's median and central interval."""

    median: float
    lower: float
    upper: float

    text_module = "credible_interval"
    json_keys = "median lower upper"

    @classmethod
    def from_draws(cls, draws: Floats) -> CredibleInterval:
        """The median and 95% interval. Quantiles are not interpolated, so draws may be infinite."""
        return cls(*np.quantile(draws, QUANTILES, method="inverted_cdf").tolist())

    @classmethod
    def from_logs(cls, logs: Iterable[float]) -> CredibleInterval:
        median, lower, upper = map(formats.safe_exp, logs)
        return cls(median, lower, upper)

    def to_ratio_scale(self) -> CredibleInterval:
        with np.errstate(over="ignore"):  # a covariate with tiny values has a huge coefficient
            return CredibleInterval(*np.exp([self.median, self.lower, self.upper]).tolist())


@dataclass(frozen=True)
class ParameterSummary:
    """`ess` is the bulk effective sample size, and `mcse` the Monte Carlo error of the mean."""

    mean: float
    sd: float
    median: float
    lower: float
    upper: float
    mcse: float
    ess: float
    ess_tail: float
    r_hat: float

    json_keys = "mean sd median lower upper mcse ess ess_tail r_hat"

    @classmethod
    def from_chains(cls, chains: Floats) -> ParameterSummary:
        sd = float(chains.std(ddof=1))
        interval = CredibleInterval.from_draws(chains)
        return cls(
            mean=float(chains.mean()),
            sd=sd,
            median=interval.median,
            lower=interval.lower,
            upper=interval.upper,
            mcse=sd / ess_mean(chains) ** 0.5,
            ess=ess_bulk(chains),
            ess_tail=ess_tail(chains),
            r_hat=r_hat(chains),
        )

    @property
    def interval(self) -> CredibleInterval:
        return CredibleInterval(self.median, self.lower, self.upper)
