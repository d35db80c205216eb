"""Text of a trial's log: its looks, amendments and notes."""

from bfcox.audit_log import notes
from bfcox.audit_log.history import Amendment, LoggedEstimate, LoggedLook, format_date
from bfcox.audit_log.results import LoggedMonitoring
from bfcox.base import formats
from bfcox.base.errors import escape_unprintable
from bfcox.base.formats import format_count
from bfcox.base.presentation import register_formatter
from bfcox.reporting.text.monitoring import format_monitoring


@register_formatter(LoggedMonitoring)
def format_logged_monitoring(result: LoggedMonitoring) -> str:
    """Return the text of a `Monitoring`, with the name of the comparison after the headline."""
    text = format_monitoring(result)
    if result.comparison is None:
        return text
    alpha = ""
    if result.rule.alpha and result.total_alpha:
        alpha = f", with alpha {result.rule.alpha:g} of the total of {result.total_alpha:g}"
    headline, _, body = text.partition("\n")
    return f"{headline}\nComparison: {result.comparison}{alpha}.\n{body}"


@register_formatter(LoggedEstimate)
def format_logged_estimate(estimate: LoggedEstimate) -> str:
    return formats.format_estimate(estimate.value, estimate.lower, estimate.upper)


@register_formatter(LoggedLook)
def format_logged_look(look: LoggedLook) -> str:
    date = "" if look.date is None else f"{format_date(look.date)}, "
    counts = f"{format_count(look.n, 'patient')}, {format_count(look.events, 'event')}"
    return f"{date}{counts}, BF10 = {formats.format_ratio(look.log_bf10[0])}"


@register_formatter(Amendment)
def format_amendment(amendment: Amendment) -> str:
    changes = "; ".join(map(str, amendment.changes))
    summary = f"The plan was amended on {amendment.logged_at[:10]}: {changes}."
    return " ".join([summary, _format_reason(amendment.reason), *amendment.effects])


@register_formatter(notes.LookLogged)
def format_look_logged(note: notes.LookLogged) -> str:
    version = "a new version of " if note.is_correction else ""
    comparison = f" of {note.comparison}" if note.comparison else ""
    return f"Logged as {version}look {note.number}{comparison} in {note.path}."


@register_formatter(notes.LookRepeated)
def format_look_repeated(note: notes.LookRepeated) -> str:
    correction = "the correction of " if note.is_correction else ""
    return f"This is {correction}look {note.number} again: nothing was added."


@register_formatter(notes.LookNotLogged)
def format_look_not_logged(note: notes.LookNotLogged) -> str:
    return f"No look was logged. {note.message}"


@register_formatter(notes.AmendmentLogged)
def format_amendment_logged(note: notes.AmendmentLogged) -> str:
    return f"The amendment {'was already' if note.is_repeat else 'is'} logged."


@register_formatter(notes.HarmAfterStop)
def format_harm_after_stop(note: notes.HarmAfterStop) -> str:
    return f"Look {note.number} crossed the boundary for harm."


@register_formatter(notes.AlphaExhausted)
def format_alpha_exhausted(note: notes.AlphaExhausted) -> str:
    return f"Look {note.number} was to be the last, and used up all the alpha then planned."


@register_formatter(notes.AnalysisUnderAmendedPlan)
def format_analysis_under_amended_plan(note: notes.AnalysisUnderAmendedPlan) -> str:
    return (
        f"Look {note.number} stands as logged under the earlier plan, but its full analysis here"
        " follows the amended one."
    )


@register_formatter(notes.IntervalAtEarlierLevel)
def format_interval_at_earlier_level(note: notes.IntervalAtEarlierLevel) -> str:
    return f"The repeated interval of look {note.number} stays as logged, at {100 * note.level:g}%."


@register_formatter(notes.ThresholdFloored)
def format_threshold_floored(note: notes.ThresholdFloored) -> str:
    source = "its earlier version" if note.floor_look == note.number else f"look {note.floor_look}"
    return (
        f"Look {note.number} was not planned as it is, and {source} had already shown nearly the"
        " same data. So its threshold for H1 is no easier than that of an interim look then."
    )


@register_formatter(notes.LookCorrected)
def format_look_corrected(note: notes.LookCorrected) -> str:
    look = note.superseded
    return f"Look {look.number} was corrected. Superseded: {look}. {_format_reason(note.reason)}"


@register_formatter(notes.LookKindChanged)
def format_look_kind_changed(note: notes.LookKindChanged) -> str:
    return (
        f"Look {note.number} was made {note.new_kind}, and no longer {note.old_kind}, once its"
        " result was known. If that result was the cause, the type I error may be above the"
        " design's."
    )


@register_formatter(notes.DataWarningsOverridden)
def format_data_warnings_overridden(note: notes.DataWarningsOverridden) -> str:
    look = note.look
    reason = "" if note.is_correction else f" {_format_reason(look.reason)}"
    return f"Look {look.number} was logged despite a doubt. {' '.join(look.doubts)}{reason}"


@register_formatter(notes.LookReason)
def format_look_reason(note: notes.LookReason) -> str:
    return f"Look {note.number}: {_format_reason(note.reason)}"


@register_formatter(notes.LookOffSchedule)
def format_look_off_schedule(note: notes.LookOffSchedule) -> str:
    return f"Look {note.number} was off the schedule that the design assumes."


@register_formatter(notes.LooksSkipped)
def format_looks_skipped(note: notes.LooksSkipped) -> str:
    skipped = f"already past the looks planned at {', '.join(note.skipped)}"
    if note.number == 1:
        return (
            f"The log was new when the data were {skipped}. If those looks were made, this is not"
            " the trial's log, and its decision leaves them out."
        )
    return f"At look {note.number} the data were {skipped}, which are not in the log."


@register_formatter(notes.PlanAmended)
def format_plan_amended(note: notes.PlanAmended) -> str:
    return format_amendment(note.amendment)


def _format_reason(reason: str | None) -> str:
    return f'Reason given: "{escape_unprintable(reason)}".' if reason else "No reason was needed."
