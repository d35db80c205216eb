"""A trial's looks, and its trajectory under each prior."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bfcox.base.presentation import Presentable
from bfcox.data.table import CalendarTime
from bfcox.priors.distributions import Prior
from bfcox.sequential.decision import LookEvidence, TrialDecision


@dataclass(frozen=True, slots=True)
class Look(Presentable):
    """`date` is a date, a number where enrolment is numeric, or None in a replay.

    `method` is "quadrature" (exact), "laplace" (from the likelihood curve, with the nuisance
    parameters integrated out approximately) or "bridge" (bridge sampling). `kind` is "interim",
    "final" or "safety". `upper`, `lower` and `harm` are the thresholds: infinity, or a `lower` of
    0, means none. `z_upper` and `alpha_spent` are given where alpha is spent. `hr` is the Cox
    estimate, with its repeated confidence interval; with a frailty it allows for the groups.
    `log_e` is the log e-value, which for a point null is `log_bf10`.
    """

    number: int
    date: CalendarTime | None
    n: int
    events: int
    log_bf10: float
    log_bf10_error: float
    method: str
    upper: float = math.inf
    lower: float = 0.0
    kind: str = "interim"
    z_upper: float | None = None
    z_lower: float | None = None
    alpha_spent: float | None = None
    harm: float = math.inf
    log_bf_harm: float | None = None
    hr: float | None = None
    repeated_lower: float | None = None
    repeated_upper: float | None = None
    log_e: float | None = None

    text_module = "monitoring"
    json_keys = """
        number date n events log_bf10 log_bf10_error method upper lower kind z_upper z_lower
        alpha_spent harm log_bf_harm hr repeated_lower repeated_upper log_e
    """


@dataclass(frozen=True)
class Trajectory:
    """log BF10 at each look under one prior, and the resulting decision.

    `overruled` has the numbers of the looks whose stop for H0 was overruled.
    """

    prior: Prior
    decision: str
    stopped_at: Look | None
    log_bf10: np.ndarray
    overruled: tuple[int, ...] = ()

    json_keys = "prior decision stopped_at log_bf10 overruled"


def build_looks(
    decision: TrialDecision,
    look_sizes: Sequence[tuple[CalendarTime | None, int, int]],
    values: LookEvidence,
    errors: np.ndarray,
    methods: np.ndarray,
) -> tuple[tuple[Look, ...], tuple[Trajectory, ...]]:
    """The looks under the first prior, and a trajectory for each prior.

    `look_sizes` has each look's (date, patients, events). The arrays are (priors, looks).
    """
    rule = decision.rule
    is_described = rule.has_error_spending or bool(rule.stated_alpha)
    described = rule.describe_boundaries() if is_described and look_sizes else rule.boundaries

    def build_look(row: int, index: int) -> Look:
        boundary = decision.rules[row].boundaries[index] if row else described[index]
        date, n, count = look_sizes[index]
        return Look(
            number=index + 1,
            date=date,
            n=n,
            events=count,
            log_bf10=values.log_bf10.item(row, index),
            log_bf10_error=errors.item(row, index),
            method=methods.item(row, index),
            upper=boundary.upper,
            lower=boundary.lower,
            kind=boundary.kind,
            z_upper=boundary.z_upper if is_described else None,
            z_lower=boundary.z_lower if is_described else None,
            alpha_spent=boundary.alpha_spent if is_described else None,
            harm=boundary.harm,
            log_bf_harm=_get_entry(values.log_bf_harm, row, index),
            log_e=_get_entry(values.log_e, row, index),
        )

    trajectories = tuple(
        Trajectory(
            prior=decision.rules[row].z_scale.prior,
            decision=name,
            stopped_at=build_look(row, decision.stop_indices.item(row)) if code else None,
            log_bf10=values.log_bf10[row],
            overruled=tuple((np.flatnonzero(decision.is_overruled[row]) + 1).tolist()),
        )
        for row, (name, code) in enumerate(zip(decision.decisions, decision.codes, strict=True))
    )
    return tuple(build_look(0, index) for index in range(len(look_sizes))), trajectories


def _get_entry(values: np.ndarray | None, row: int, index: int) -> float | None:
    value = math.nan if values is None else values.item(row, index)
    return None if math.isnan(value) else value
