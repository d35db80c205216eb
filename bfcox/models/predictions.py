"""Posterior survival curves and, under the Weibull model, median and predictive event times."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from bfcox.base.results import Result
from bfcox.cox.classical.kaplan_meier import choose_round_times, get_time_label
from bfcox.cox.likelihood.risk_sets import Floats
from bfcox.data.table import TIE_TOLERANCE, SurvivalTable
from bfcox.models.posterior import RegressionPosterior
from bfcox.models.profiles import Profile
from bfcox.models.summaries import QUANTILES, CredibleInterval
lazy from bfcox.models.joint.posterior import JointPosterior

_PLOTTED_TIMES = 200
_EVENTS_PER_DRAW = 10


@dataclass(frozen=True)
class SurvivalBand:
    """The posterior mean of S(t) and its central 95% interval.

    They are NaN beyond the last follow-up time, except under the Weibull model.
    """

    time: Floats
    survival: Floats
    lower: Floats
    upper: Floats

    json_keys = "time survival lower upper"


@dataclass(frozen=True)
class Prediction:
    """One profile's survival curve.

    Under the Weibull model, `median_time` is the posterior of the median survival time, and
    `event_time` is the posterior predictive interval of one new patient's event time.
    """

    name: str
    at_times: SurvivalBand
    median_time: CredibleInterval | None
    event_time: CredibleInterval | None
    curve: SurvivalBand = field(repr=False)  # on a fine grid

    json_keys = "name at_times median_time event_time"


@dataclass(frozen=True, repr=False)
class Predictions(Result):
    """Survival for given covariates, in a group whose frailty is 0."""

    curves: tuple[Prediction, ...]
    time_label: str

    text_module = "fits"
    json_keys = "curves time_label"

    def to_frame(self) -> pd.DataFrame:
        frames = [
            pd.DataFrame(
                {
                    "profile": curve.name,
                    "time": curve.at_times.time,
                    "survival": curve.at_times.survival,
                    "lower": curve.at_times.lower,
                    "upper": curve.at_times.upper,
                }
            )
            for curve in self.curves
        ]
        return pd.concat(frames, ignore_index=True)


def predict_survival(
    posterior: RegressionPosterior | JointPosterior,
    table: SurvivalTable,
    profiles: Sequence[Profile],
    times: Sequence[float] | None,
) -> Predictions:
    tabulated_times = (
        choose_round_times(table.time.max()) if times is None else np.array(times, dtype=float)
    )
    curves = tuple(
        _predict_profile(posterior, table, profile, tabulated_times) for profile in profiles
    )
    return Predictions(curves, get_time_label(table))


def sample_event_times(
    posterior: RegressionPosterior, profile: Profile, repeats: int = 1
) -> Floats:
    """Posterior predictive draws: scale * E^(1 / shape), with E a standard exponential."""
    scale, shape = posterior.sample_weibull_parameters(profile.x, profile.stratum)
    rng = np.random.default_rng(posterior.settings["seed"])
    with np.errstate(over="ignore"):
        return np.ravel(scale * rng.weibull(shape, (repeats, len(shape))))


def _predict_profile(
    posterior: RegressionPosterior | JointPosterior,
    table: SurvivalTable,
    profile: Profile,
    tabulated_times: Floats,
) -> Prediction:
    stratum_table = table if table.stratum is None else table.take(table.stratum == profile.stratum)
    last_time, median_time, event_time = stratum_table.time.max(), None, None
    if isinstance(posterior, RegressionPosterior) and posterior.shape is not None:
        grid = np.linspace(0, max(last_time, tabulated_times.max()), _PLOTTED_TIMES)
        scale, shape = posterior.sample_weibull_parameters(profile.x, profile.stratum)
        median_time = CredibleInterval.from_draws(scale * math.log(2) ** (1 / shape))
        event_time = CredibleInterval.from_draws(
            sample_event_times(posterior, profile, _EVENTS_PER_DRAW)
        )
    else:
        event_times = np.unique(stratum_table.time[stratum_table.event])
        grid = np.unique([0, *event_times[:: len(event_times) // _PLOTTED_TIMES + 1], last_time])

    times = np.append(tabulated_times, grid)
    with np.errstate(over="ignore"):
        padded_times = times * (1 + TIE_TOLERANCE)
        survival = np.exp(
            -posterior.sample_cumulative_hazard(profile.x, padded_times, profile.stratum)
        )
    summary = np.array(
        [times, survival.mean(axis=0), *np.quantile(survival, QUANTILES[1:], axis=0)]
    )
    if median_time is None:  # only the Weibull model extrapolates beyond follow-up
        summary[1:, times > last_time * (1 + TIE_TOLERANCE)] = np.nan
    at_times, curve = (
        SurvivalBand(*part) for part in np.split(summary, [len(tabulated_times)], axis=1)
    )
    return Prediction(profile.name, at_times, median_time, event_time, curve)
