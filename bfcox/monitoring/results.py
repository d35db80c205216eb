"""The result of monitoring a trial."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from operator import attrgetter
from typing import Any, Self

import numpy as np
import pandas as pd

from bfcox.base.presentation import Note, TextAttribute
from bfcox.base.results import Result, WithNotes, to_json_value
from bfcox.data.flow import Flow
from bfcox.data.table import CalendarTime
from bfcox.evidence.hypotheses import Hypotheses
from bfcox.evidence.periods import CoxEstimate
from bfcox.evidence.results import BayesFactor
from bfcox.evidence.shapes import ShapeEvidence
from bfcox.monitoring.looks import Look, Trajectory
from bfcox.priors.distributions import Prior
from bfcox.sequential import estimation
from bfcox.sequential.boundaries import Boundary
from bfcox.sequential.calibration import append_remaining_looks
from bfcox.sequential.decision import LookHistory, solve_history
from bfcox.sequential.error_control import ErrorControl
from bfcox.sequential.stopping import StoppingRule


@dataclass(frozen=True)
class IndeterminateLookNote(Note):
    """At look `number`, log BF10 is within its numerical error of a threshold."""

    number: int

    text_module = "monitoring"


@dataclass(frozen=True, repr=False)
class Monitoring(Result, WithNotes):
    """`looks`, `decision` and `stopped_at` are under the first prior; `trajectories` has them all.

    `decision` is "H1", "H0", "harm", "continue" or, after a final look, "inconclusive".
    `analysis` is the whole test at the look that stopped the trial, or else at the last one.
    `mode` is "calendar", "replay" or "log". `not_reached` lists planned looks still to come, and
    `overruled` the looks whose stop for H0 was not obeyed. `adjusted` allows for the stopping rule,
    once the trial has ended. `level` is that of the repeated intervals. `error_control` is the
    type I error that the decision has.
    """

    decision: str
    stopped_at: Look | None
    looks: tuple[Look, ...]
    not_reached: tuple[int | CalendarTime, ...]
    mode: str
    rule: StoppingRule
    prior: Prior
    hypotheses: Hypotheses
    trajectories: tuple[Trajectory, ...]
    analysis: BayesFactor | None
    flow: Flow | None
    error_control: ErrorControl
    typed_notes: tuple[Note | str, ...] = ()
    overruled: tuple[int, ...] = ()
    adjusted: estimation.AdjustedEstimate | None = None
    level: float = 0.95

    text_module = "monitoring"
    headline = TextAttribute[str]()

    json_keys = """
        decision stopped_at looks not_reached mode rule prior hypotheses trajectories analysis
        flow notes overruled adjusted level error_control
    """

    def with_estimates(
        self,
        estimates: Sequence[CoxEstimate | None],
        level: float,
        fixed_intervals: Mapping[int, tuple[float, float] | None] = frozendict(),
    ) -> Self:
        """A copy with repeated intervals at `level` and `adjusted`, from each look's estimate.

        `fixed_intervals` has, by index, the intervals that were logged on the day of their look.
        """
        if not estimation.is_group_sequential(self.rule):
            return self
        looks = list(self.looks)
        log_bf10 = [look.log_bf10 for look in looks]
        intervals = estimation.compute_repeated_intervals(self.rule, estimates, level, log_bf10)
        for index, (estimate, interval) in enumerate(zip(estimates, intervals, strict=True)):
            lower, upper = fixed_intervals.get(index, interval) or (None, None)
            hr = estimate.hr if estimate else None
            looks[index] = replace(looks[index], hr=hr, repeated_lower=lower, repeated_upper=upper)
        end, adjusted = self.deciding_look.number - 1, None
        if self.decision != "continue" and (last := estimates[end]):
            adjusted = estimation.estimate_after_stopping(
                self.rule, end, last.log_hr, last.se, level
            )
        stopped_at = looks[end] if self.stopped_at else None
        trajectory = replace(self.trajectories[0], stopped_at=stopped_at)
        return replace(
            self,
            looks=tuple(looks),
            stopped_at=stopped_at,
            trajectories=(trajectory, *self.trajectories[1:]),
            adjusted=adjusted,
            level=level,
        )

    @property
    def deciding_look(self) -> Look:
        """The look that stopped or ended the trial, or else the latest."""
        finals = (look for look in self.looks if look.kind == "final")
        return self.stopped_at or next(finals, self.looks[-1])

    @property
    def at_maximum(self) -> bool:
        return bool(self.looks and self.rule.is_final_count(self.looks[-1].events))

    @property
    def shapes(self) -> tuple[ShapeEvidence, ...]:
        """The evidence for each shape of the effect, in the `analysis`."""
        return self.analysis.shapes if self.analysis else ()

    @cached_property
    def boundaries(self) -> tuple[Boundary, ...]:
        """Each look's thresholds as z, nominal p, hazard ratio and P(HR < 1), with alpha spent."""
        return self.rule.describe_boundaries() if self.rule.boundaries and not self.shapes else ()

    @property
    def remaining_boundaries(self) -> tuple[Boundary, ...]:
        """The boundaries of the remaining looks, if they occur at their planned event counts."""
        past = self.rule.boundaries
        remaining = append_remaining_looks(self.rule, past)[len(past) :]
        if self.decision != "continue" or not remaining:
            return ()
        return solve_history(self.rule, LookHistory(past, remaining)).boundaries[len(past) :]

    def to_dict(self) -> dict[str, Any]:
        content = super().to_dict() | {"shapes": to_json_value(self.shapes)}
        if not self.rule.is_constant:
            content["boundaries"] = to_json_value(self.boundaries)
        return content

    def to_frame(self) -> pd.DataFrame:
        """A row for each look, and a column of log BF10 for each further prior."""
        names = Look.json_keys.split()
        frame = pd.DataFrame(map(attrgetter(*names), self.looks), columns=names)
        unused = [name for name in names[names.index("z_upper") :] if frame[name].isna().all()]
        if np.isinf(frame["harm"].to_numpy(float)).all():
            unused.append("harm")
        if self.hypotheses.point_null is not None:  # where it repeats log_bf10
            unused.append("log_e")
        others = {
            f"log_bf10 {trajectory.prior.label}": trajectory.log_bf10
            for trajectory in self.trajectories[1:]
        }
        return pd.concat([frame.drop(columns=unused), pd.DataFrame(others)], axis="columns")
