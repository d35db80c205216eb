"""Text shared by results that hold a Bayes factor: grades, estimates, shapes and periods."""

import math
from collections.abc import Sequence

from bfcox.base import formats
from bfcox.base.errors import format_list
from bfcox.base.presentation import register_formatter
from bfcox.evidence.periods import CoxEstimate, Period
from bfcox.evidence.results import Posterior, UnreachedChangesNote

# Jeffreys' grades, each with its minimum Bayes factor.
_GRADES = ((100, "extreme"), (30, "very strong"), (10, "strong"), (3, "moderate"), (1, "weak"))


def format_grade(log_bf: float) -> str:
    """The strength of the evidence, regardless of its direction."""
    return next(name for minimum, name in _GRADES if abs(log_bf) >= math.log(minimum))


@register_formatter(Posterior)
def format_posterior(posterior: Posterior) -> str:
    label = f"{100 * posterior.level:g}% interval "
    return formats.format_estimate(posterior.median, posterior.lower, posterior.upper, label)


@register_formatter(CoxEstimate)
def format_cox_estimate(estimate: CoxEstimate) -> str:
    label = f"{100 * estimate.level:g}% CI "
    return formats.format_estimate(estimate.hr, estimate.lower, estimate.upper, label)


def format_time(time: float) -> str:
    return formats.format_number(time, ".6g")


def format_shape(shape: str, changes: Sequence[float]) -> str:
    """The time course of the effect under H1."""
    times = " or ".join(map(format_time, changes))
    return {
        "constant": "a constant effect",
        "delayed": f"delayed: HR = 1 up to time {times}, and the effect after it",
        "waning": f"waning: the effect up to time {times}, and HR = 1 after it",
        "averaged": f"constant (1/2), delayed (1/4) or waning (1/4), changing at time {times}",
    }[shape]


def format_period(period: Period) -> str:
    if period.end is None:
        return f"after {format_time(period.start)}"
    if not period.start:
        return f"up to time {format_time(period.end)}"
    return f"from {format_time(period.start)} to {format_time(period.end)}"


def format_period_ratios(periods: Sequence[Period]) -> str:
    """A sentence with each period's hazard ratio; empty if none is estimable."""
    if not any(period.cox for period in periods):
        return ""
    return f"The hazard ratio is {_join_period_ratios(periods)}."


def format_non_proportionality(periods: Sequence[Period], *, favours_h0: bool) -> str:
    """For hazards that are clearly not proportional, with a warning if BF10 `favours_h0`."""
    is_estimable = any(period.cox for period in periods)
    ratios = f": it is {_join_period_ratios(periods)}" if is_estimable else ""
    warning = " So a low BF10 does not show that H0 holds." if favours_h0 else ""
    return f"The hazard ratio changes over follow-up{ratios}.{warning}"


def _join_period_ratios(periods: Sequence[Period]) -> str:
    *first, last = (_format_period_ratio(period) for period in periods if period.events)
    return f"{', '.join(first)} and {last}" if first else last


def _format_period_ratio(period: Period) -> str:
    name = format_period(period)
    if period.cox:
        return f"{formats.format_hazard_ratio(period.cox.hr)} {name}"
    treated, control = period.treated_events, period.events - period.treated_events
    return f"not estimable {name} (events: {treated:,} treated, {control:,} control)"


@register_formatter(UnreachedChangesNote)
def format_unreached_changes(note: UnreachedChangesNote) -> str:
    times = " or ".join(map(format_time, note.changes))
    length = format_time(note.max_follow_up) + (f" {note.time_unit}" if note.time_unit else "")
    return f"Follow-up does not pass the change point at {times}: the longest is {length}."


def format_competing_events(causes: Sequence[str]) -> str:
    return (
        f"{format_list(causes)}: censored, so the evidence is on the cause-specific hazard, not"
        " on the cumulative incidence"
    )


def list_laplace_notes(methods: Sequence[str], noun: str) -> list[str]:
    """One note if any of `methods` is "laplace", else none. `noun` is "looks" or "priors"."""
    if not (count := methods.count("laplace")):
        return []
    return [
        f"For {count:,} of the {len(methods):,} {noun}, BF10 is from Laplace's approximation, with"
        " an error of at most 0.01 in its logarithm. The decision rests on bridge sampling."
    ]
