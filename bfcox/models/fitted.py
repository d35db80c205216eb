"""The result of `bfcox.fit`."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from bfcox.base.errors import BfcoxError, InputError
from bfcox.base.keywords import translate_error_flags
from bfcox.base.presentation import Note
from bfcox.base.results import Result, WithNotes
from bfcox.base.values import parse_integer, parse_times
from bfcox.cox.classical.kaplan_meier import KaplanMeier, kaplan_meier
from bfcox.cox.classical.regressors import Regressors
from bfcox.cox.likelihood.risk_sets import Floats
from bfcox.data.flow import Flow
from bfcox.data.table import SurvivalTable
from bfcox.models.posterior import RegressionPosterior
from bfcox.models.predictions import Predictions, predict_survival, sample_event_times
from bfcox.models.profiles import Profile, read_profiles
from bfcox.models.summaries import CredibleInterval, ParameterSummary
lazy from bfcox.models.joint.posterior import JointPosterior

# An alias is evaluated lazily, whereas a dataclass would import the joint model for its field.
type Posterior = RegressionPosterior | JointPosterior

_RISK_NAMES = {2: ["low risk", "high risk"], 3: ["low risk", "medium risk", "high risk"]}
_MAX_RISK_GROUPS = 10


@dataclass(frozen=True, repr=False)
class Fit(WithNotes, Result):
    """A posterior that has passed its diagnostics.

    `parameters` holds each column's log hazard ratio (per SD if `standardized`, but the arm's is
    always treated over control), and `frailty_sd` and `weibull_shape` where the model has them.
    `draws` holds their draws, shaped (chains, draws).
    """

    model: str
    sampler: str
    n: int
    events: int
    standardized: bool
    parameters: dict[str, ParameterSummary]
    hazard_ratios: dict[str, CredibleInterval]
    time_ratios: dict[str, CredibleInterval] | None  # Weibull: exp(-log HR / shape)
    marker_model: dict[str, ParameterSummary] | None
    c_index: float
    predictions: Predictions | None
    settings: dict[str, Any]
    diagnostics: dict[str, float]
    flow: Flow
    typed_notes: tuple[Note, ...]
    draws: dict[str, Floats] = field(repr=False)
    posterior: Posterior = field(repr=False)
    # The joint model has a row here for each spell between visits.
    table: SurvivalTable = field(repr=False)
    regressors: Regressors = field(repr=False)
    risk_scores: Floats = field(repr=False)

    text_module = "fits"
    json_keys = """
        model sampler n events standardized parameters hazard_ratios time_ratios marker_model
        c_index predictions settings diagnostics flow notes
    """

    @translate_error_flags()
    def survival(self, at: Any = None, times: Any = None) -> Predictions:
        """Survival curves for the covariates in `at`: {"age": 60}, a list of such, or a frame.

        Numbers that are not given are at their means, and categories are the reference ones.
        There is a curve for each arm and stratum, unless `at` names one.
        """
        self._reject_competing_events()
        parsed_times = None if times is None else parse_times("times", times)
        return predict_survival(self.posterior, self.table, self._read_profiles(at), parsed_times)

    @translate_error_flags()
    def event_times(self, at: Any = None) -> pd.DataFrame:
        """Weibull: posterior predictive event times, with a column for each patient in `at`."""
        if not isinstance(self.posterior, RegressionPosterior) or self.posterior.shape is None:
            raise InputError("Predictive event times need `--model weibull`.")
        self._reject_competing_events()
        profiles = self._read_profiles(at)
        times = [sample_event_times(self.posterior, profile) for profile in profiles]
        return pd.DataFrame(np.transpose(times), columns=[profile.name for profile in profiles])

    def risk_groups(self, count: int = 2) -> KaplanMeier:
        """Kaplan-Meier curves of `count` groups, by quantiles of the fixed-effects risk score.

        There is no log-rank test, since the same data defined the groups.
        """
        count = parse_integer("count", count, minimum=2, maximum=_MAX_RISK_GROUPS)
        scores = self.risk_scores
        cuts = np.quantile(scores, np.arange(1, count) / count)
        # Keep the cuts below the maximum score, so that the top group is not empty.
        group = np.searchsorted(np.minimum(cuts, np.nextafter(scores.max(), -np.inf)), scores)
        if not np.ptp(group):
            raise InputError("Risk groups need an arm or covariates.")
        names = _RISK_NAMES.get(count, [f"risk group {code + 1}" for code in range(count)])
        return replace(kaplan_meier(self.table, group, names), log_rank=None)

    def to_frame(self) -> pd.DataFrame:
        """A row for each parameter."""
        rows = {**self.parameters, **(self.marker_model or {})}
        return pd.DataFrame(
            {
                "parameter": name,
                "mean": row.mean,
                "sd": row.sd,
                "median": row.median,
                "lower": row.lower,
                "upper": row.upper,
                "mcse": row.mcse,
                "ess": row.ess,
                "ess_tail": row.ess_tail,
                "r_hat": row.r_hat,
            }
            for name, row in rows.items()
        )

    def to_arviz(self) -> Any:
        """The draws, including each group's frailty, as an xarray DataTree for ArviZ."""
        try:
            import xarray
        except ImportError:
            raise BfcoxError("Conversion to ArviZ needs xarray: pip install xarray") from None
        axes = ("chain", "draw")
        # These two names are taken by the axes, and xarray reserves "/" for paths in its tree.
        variables: dict[str, Any] = {
            f"{name}_" if name in axes else name.replace("/", "|"): (axes, draws)
            for name, draws in self.draws.items()
        }
        sizes = next(iter(self.draws.values())).shape
        coords: dict[str, Any] = {"chain": np.arange(sizes[0]), "draw": np.arange(sizes[1])}
        if self.posterior.frailties is not None and self.table.group is not None:
            codes = np.unique(self.table.group)
            coords["frailty_group"] = [self.table.labels.groups[code] for code in codes]
            variables["frailty_effect"] = (
                (*axes, "frailty_group"),
                self.posterior.frailties[..., codes],
            )
        attributes = {"inference_library": "bfcox", "model": self.model, "sampler": self.sampler}
        return xarray.DataTree.from_dict(
            {"posterior": xarray.Dataset(variables, coords, attributes)}
        )

    def _reject_competing_events(self) -> None:
        if self.table.labels.has_competing:
            raise InputError(
                "With --competing the model is of one cause's hazard, and its survival curves would"
                " overstate the risk. `describe` gives cumulative incidences."
            )

    def _read_profiles(self, at: Any) -> list[Profile]:
        return read_profiles(at, self.table, self.regressors, self.posterior.centres)
