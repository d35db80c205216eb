"""Time courses (shapes) of the treatment effect, and model averaging over them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from bfcox.cox.likelihood.counting import RiskCounts
from bfcox.data.table import TIE_TOLERANCE, SurvivalTable

_WEIGHTS = {  # of a constant, a delayed and a waning effect
    "constant": (1.0, 0.0, 0.0),
    "delayed": (0.0, 1.0, 0.0),
    "waning": (0.0, 0.0, 1.0),
    "averaged": (0.5, 0.25, 0.25),
}


@dataclass(frozen=True)
class Shape:
    """The log hazard ratio is b throughout ("constant"), only after the `change` ("delayed"), or
    only up to it ("waning"); at other times it is 0. `weight` is the prior probability under H1.
    """

    shape: str
    change: float | None
    weight: float

    def is_active_at(self, time: np.ndarray) -> np.ndarray:
        if self.change is None:
            return np.ones(len(time), dtype=bool)
        return find_period_indices(time, [self.change]) == (self.shape == "delayed")


@dataclass(frozen=True)
class ShapeEvidence:
    """A shape's own Bayes factor against H0, and its `probability` given H1 and the data."""

    shape: str
    change: float | None
    prior_probability: float
    log_bf10: float
    probability: float

    json_keys = "shape change prior_probability log_bf10 probability"


def list_shapes(name: str, changes: Sequence[float]) -> tuple[Shape, ...]:
    """The shapes under H1; change points share their shape's weight equally.

    The constant effect comes first even with weight 0, because the posterior and the Bayes factor
    for harm use it.
    """
    constant, delayed, waning = _WEIGHTS[name]
    others = [
        Shape(shape, change, weight / len(changes))
        for shape, weight in (("delayed", delayed), ("waning", waning))
        for change in changes
        if weight
    ]
    return (Shape("constant", None, constant), *others)


def average_over_shapes(
    shapes: Sequence[Shape], log_bf10: np.ndarray, error: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """(log BF10, its error, each shape's posterior probability), from shapes on the last axis.

    BF10 = sum_s w_s BF10_s, since H0 is the same for all. The error is the mean of the shapes'
    errors, weighted by their posterior probabilities.
    """
    with np.errstate(divide="ignore"):
        logs = log_bf10 + np.log([shape.weight for shape in shapes])
    maximum = logs.max(axis=-1, keepdims=True)
    probabilities = np.exp(logs - maximum)
    total = probabilities.sum(axis=-1, keepdims=True)
    probabilities /= total
    averaged = np.where(log_bf10.any(axis=-1), (maximum + np.log(total))[..., 0], 0.0)
    return averaged, np.vecdot(probabilities, error), probabilities


def find_period_indices(time: np.ndarray, changes: Sequence[float]) -> np.ndarray:
    """The period index of each time, from 0. A change point belongs to the period before it."""
    period = np.zeros(len(time), dtype=np.intp)
    for change in changes:
        period += time > change * (1 + TIE_TOLERANCE)
    return period


def split_by_period(counts: RiskCounts, changes: Sequence[float]) -> RiskCounts:
    """The same risk sets, with period p of look k as look k * (len(changes) + 1) + p."""
    periods = len(changes) + 1
    look = counts.look * periods + find_period_indices(counts.time, changes)
    split = replace(counts, looks=counts.looks * periods, look=look)
    if (look[1:] >= look[:-1]).all():
        return split
    order = look.argsort(kind="stable")  # the period indices restart in each stratum
    return replace(
        split,
        look=look[order],
        at_risk=counts.at_risk.take(order, axis=1),
        events=counts.events.take(order, axis=1),
        time=counts.time[order],
    )


def build_shaped_table(table: SurvivalTable, shape: Shape) -> SurvivalTable:
    """A table whose likelihood for a constant effect equals that of `table` under `shape`.

    Each row appears twice, in separate strata: once for the events at times when the effect acts,
    and once, as a control, for the others. Both copies share the covariates' coefficients and the
    frailties.
    """
    if shape.change is None:
        return table
    is_active = shape.is_active_at(table.time)
    duplicated = replace(table, outcome=None).take(np.tile(np.arange(len(table)), 2))
    is_copy = np.repeat([False, True], len(table))
    event = np.concatenate([table.event & is_active, table.event & ~is_active])
    is_informative = (table.event & is_active).any() and not table.arm.all()
    return replace(
        duplicated,
        event=event,
        treated=duplicated.arm & ~is_copy & is_informative,
        stratum=is_copy
        + (0 if duplicated.stratum is None else 2 * duplicated.stratum.astype(np.intp)),
    )
