"""Appending a meeting to a log, and loading logged looks. Existing records are immutable."""

from contextlib import suppress
from dataclasses import dataclass, replace

from bfcox.audit_log.amendments import (
    append_amendment,
    check_plan,
    is_under_current_plan,
    with_prior_formulas,
)
from bfcox.audit_log.data_checks import find_data_warnings
from bfcox.audit_log.entries import DataCut, LookAnalyser, collect_provenance
from bfcox.audit_log.history import History, LoggedLook
from bfcox.audit_log.integrity import (
    MIN_FINAL_FRACTION,
    build_logged_rule,
    find_threshold_floor,
    is_premature,
)
from bfcox.audit_log.look_validation import (
    NotDueError,
    check_not_ended,
    check_order,
    is_last_date,
    list_due_looks,
    select_thresholds_by_date,
)
from bfcox.audit_log.notes import AmendmentLogged, LookLogged, LookNotLogged, LookRepeated
from bfcox.audit_log.results import LoggedMonitoring, build_logged_monitoring
from bfcox.audit_log.spec import LogSpec, MeetingSpec
from bfcox.audit_log.storage import (
    JsonObject,
    RecordChain,
    acquire_file_lock,
    read_chain,
    write_chain,
)
from bfcox.base.errors import InputError
from bfcox.base.formats import format_count
from bfcox.base.presentation import Note
from bfcox.data.load import TrialData
from bfcox.evidence.results import BayesFactor
from bfcox.monitoring.rule import build_rule
from bfcox.monitoring.spec import ComparisonSpec
from bfcox.sequential.decision import LookHistory


@dataclass(frozen=True)
class _Outcome:
    """The `number` of the look that the data match, if any; `entry` and `analysis` if it is new."""

    number: int | None
    note: Note | None = None
    entry: JsonObject | None = None
    analysis: BayesFactor | None = None


@dataclass(frozen=True)
class _Request:
    """The arguments of one call of `record_look` that has data."""

    log: LogSpec
    comparison: ComparisonSpec
    cut: DataCut
    meeting: MeetingSpec
    history: History


def record_look(
    log: LogSpec, comparison: ComparisonSpec, data: TrialData | None, meeting: MeetingSpec
) -> LoggedMonitoring:
    """Log an amendment, a look at the `data`, or both. If it raises, nothing is logged."""
    cut = DataCut.from_data(data) if data else None
    notes: list[Note] = []
    if not log.file.exists() and (meeting.amend or meeting.corrects):
        raise InputError(f"There is no log {log.file} yet, so nothing to correct or amend.")
    with acquire_file_lock(log.file):
        chain = stored = read_chain(log.file) if log.file.exists() else RecordChain(log.snapshot)
        if meeting.amend:
            chain = append_amendment(chain, log, meeting.reason or "")
            notes.append(AmendmentLogged(is_repeat=chain is stored))
        check_plan(chain, log)
        outcome = _Outcome(None)
        if cut:
            request = _Request(log, comparison, cut, meeting, History.from_chain(chain))
            outcome = _process_request(request)
        if outcome.entry:
            chain = with_prior_formulas(chain, log).with_look(outcome.entry)
        notes += [outcome.note] if outcome.note else []
        # Build the result before writing, so that an error in it leaves the log unchanged.
        result = _build_result(
            History.from_chain(chain), log, comparison, cut, outcome, meeting, notes
        )
        if chain is not stored:
            write_chain(log.file, chain)
    return result


class NoMatchingLookError(InputError):
    """The data are those of no logged look of the comparison."""


def load_monitoring(log: LogSpec, comparison: ComparisonSpec) -> LoggedMonitoring:
    """Return all logged looks of `comparison` and their decision. Read-only."""
    return build_logged_monitoring(read_checked_history(log), log, comparison)


def read_checked_history(log: LogSpec) -> History:
    """Read the log. Raises if the current plan differs from the latest logged plan."""
    chain = read_chain(log.file)
    check_plan(chain, log)
    return History.from_chain(chain)


def load_monitoring_for_data(
    log: LogSpec, comparison: ComparisonSpec, data: TrialData
) -> LoggedMonitoring:
    """Return the logged looks up to the one whose data digest matches `data`. Read-only."""
    history, cut = read_checked_history(log), DataCut.from_data(data)
    name = comparison.name
    if not (look := cut.find_matching_look(history.list_looks(name))):
        _validate_not_superseded(cut, history.list_versions(name))
        prefix = f"{name} in " if name else ""
        advice = "Log them with `bfcox monitor`."
        dates = [look.date for look in history.list_looks(name) if look.date is not None]
        if dates and dates[-1] != cut.date:
            advice = (
                f"For its latest look, give that day's file with `--cutoff {dates[-1]}`. For a new"
                " look, log them with `bfcox monitor` first."
            )
        raise NoMatchingLookError(f"These data are no look of {prefix}{log.path}. {advice}")
    return build_logged_monitoring(history, log, comparison, table=data.table, number=look.number)


def _build_result(
    history: History,
    log: LogSpec,
    comparison: ComparisonSpec,
    cut: DataCut | None,
    outcome: _Outcome,
    meeting: MeetingSpec,
    notes: list[Note],
) -> LoggedMonitoring:
    """Build the result of a call. Data that match no look are not analysed.

    After an amendment or a correction, the decision covers all logged looks.
    """
    is_last = outcome.number == len(history.list_looks(comparison.name))
    if not (cut and outcome.number) or (not is_last and (meeting.corrects or meeting.amend)):
        return build_logged_monitoring(history, log, comparison, notes=notes)
    return build_logged_monitoring(
        history,
        log,
        comparison,
        table=cut.table,
        number=outcome.number,
        analysis=outcome.analysis,
        notes=notes,
    )


def _process_request(request: _Request) -> _Outcome:
    """Classify the data as a correction, a repeat of a logged look, or a new look."""
    name, cut, meeting = request.comparison.name, request.cut, request.meeting
    history = request.history
    looks = history.list_looks(name)
    if meeting.corrects:
        return _build_correction(request, looks)
    if matching_look := cut.find_matching_look(looks):
        return _process_repeated_data(request, looks, matching_look)
    _validate_not_superseded(cut, history.list_versions(name))
    try:
        return _build_new_look(request, looks)
    except NotDueError as error:
        if meeting.amend and not (meeting.final or meeting.safety or meeting.off_schedule):
            return _Outcome(None, LookNotLogged(str(error)))
        raise


def _process_repeated_data(
    request: _Request, looks: list[LoggedLook], matching_look: LoggedLook
) -> _Outcome:
    """Logged data add nothing, unless they become final or follow their safety look when due."""
    if request.meeting.final and matching_look.kind == "interim":
        return _build_final_version(request, looks, matching_look)
    if matching_look.kind == "safety" and matching_look is looks[-1] and not request.meeting.safety:
        with suppress(NotDueError):
            return _build_new_look(request, looks)
    return _Outcome(matching_look.number, LookRepeated(matching_look.number))


def _build_new_look(request: _Request, looks: list[LoggedLook]) -> _Outcome:
    cut, meeting, schedule = request.cut, request.meeting, request.comparison.schedule
    rule = build_rule(request.comparison)
    number, max_events = len(looks) + 1, rule.max_events
    final = meeting.final or (not meeting.safety and is_last_date(cut, schedule))
    check_not_ended(looks, max_events)
    check_order(cut, looks, number)
    data_warnings = _check_data_quality(request, looks)
    due = None if meeting.safety and looks else list_due_looks(cut, looks, schedule, max_events)
    off_schedule = due == [] and not (final or meeting.safety)
    if off_schedule and not meeting.off_schedule:
        raise NotDueError(
            f"No planned look is due at {format_count(cut.events, 'event')}, and an extra one"
            " changes the error rates. To log it all the same, add --off-schedule; for a meeting on"
            " safety alone, --safety; to end the trial, --final."
        )
    annotations = {
        "off_schedule": off_schedule,
        "skipped": (due or [])[:-1],
        "doubts": data_warnings,
    }
    return _build_entry(request, looks, annotations, final=final, safety=meeting.safety)


def _build_correction(request: _Request, looks: list[LoggedLook]) -> _Outcome:
    """Build a new version of the look `meeting.corrects`.

    With different data, the look keeps its kind unless `final` or `safety` is set. With the same
    data and plan, it is the kind that is corrected.
    """
    cut, meeting = request.cut, request.meeting
    number = meeting.corrects or 0
    if number > len(looks):
        raise InputError(
            f"There is no look {number}: the log has {format_count(len(looks), 'look')}."
        )
    old_look, earlier = looks[number - 1], looks[: number - 1]
    is_same = (old_look.data_sha256, old_look.date) == (
        cut.digest,
        cut.date,
    ) and is_under_current_plan(old_look, request.log)
    final, safety = meeting.final, meeting.safety
    if not (is_same or final or safety):
        final, safety = old_look.declared_final, old_look.kind == "safety"
    if is_same and old_look.corrects and old_look.reason == meeting.reason:
        return _Outcome(number, LookRepeated(number, is_correction=True))
    if is_same and (final, safety) == (old_look.declared_final, old_look.kind == "safety"):
        raise InputError(f"Look {number} already has these very data: there is nothing to correct.")
    if final and number < len(looks):
        raise InputError(f"Look {number} cannot be final, since look {len(looks)} follows it.")
    check_order(cut, looks, number)
    max_events = build_rule(request.comparison).max_events
    due = None if safety else list_due_looks(cut, earlier, request.comparison.schedule, max_events)
    annotations = {
        "off_schedule": due == [] and not final,
        "skipped": (due or [])[:-1],
        "doubts": _check_data_quality(request, earlier),
        "corrects": True,
    }
    return _build_entry(request, earlier, annotations, final=final, safety=safety)


def _build_final_version(
    request: _Request,
    looks: list[LoggedLook],
    old_look: LoggedLook,
) -> _Outcome:
    """Build a final version of the last look, which was logged as interim."""
    if old_look is not looks[-1]:
        raise InputError(
            f"Look {old_look.number} cannot be final, since look {len(looks)} follows it."
        )
    annotations = {
        "off_schedule": False,
        "skipped": old_look.skipped,
        "doubts": old_look.doubts,
        "corrects": True,
    }
    return _build_entry(request, looks[:-1], annotations, final=True, safety=False)


def _build_entry(
    request: _Request,
    earlier: list[LoggedLook],
    annotations: JsonObject,
    *,
    final: bool,
    safety: bool,
) -> _Outcome:
    """Analyse the data as the look after `earlier`, and build its record with `annotations`."""
    cut, comparison, meeting = request.cut, request.comparison, request.meeting
    name, number, schedule = comparison.name, len(earlier) + 1, comparison.schedule
    rule = build_logged_rule(comparison, request.history, cut.table)
    ends_early = final and not (rule.is_final_count(cut.events) or is_last_date(cut, schedule))
    is_premature_end = ends_early and is_premature(rule, cut.events)
    if is_premature_end and not meeting.reason:
        raise InputError(
            f"--final would end the trial at {cut.events:,} of its {rule.target_events:,.0f}"
            f" planned events. Under {MIN_FINAL_FRACTION:.0%} of them, that needs a --reason, which"
            " the log and the report show. Nothing was logged."
        )
    analyser = LookAnalyser(cut, comparison, rule)
    look = replace(analyser.look, final=final, safety=safety)
    min_upper, floor_look = find_threshold_floor(
        select_thresholds_by_date(cut, rule, schedule, final=False),
        request.log,
        [] if safety else request.history.list_versions(name),
        number,
        look,
        is_unplanned=ends_early or annotations["off_schedule"],
    )
    past = [replace(logged.boundary, final=False) for logged in earlier]
    fields, analysis = analyser.build_fields(
        select_thresholds_by_date(cut, rule, schedule, final=final),
        LookHistory(past, [look], min_upper),
    )
    # An amendment's reason is stored with the look only if the look requires a reason.
    needs_reason = annotations["doubts"] or annotations.get("corrects") or is_premature_end
    entry = {
        "comparison": name,
        "number": number,
        **fields,
        "declared_final": final,
        "ends_early": ends_early,
        "floor_look": floor_look,
        "corrects": False,
        **annotations,
        "reason": meeting.reason if needs_reason or not meeting.amend else None,
        **collect_provenance(cut.data.path),
    }
    note = LookLogged(number, name, request.log.path, is_correction=bool(entry["corrects"]))
    return _Outcome(number, note, entry, analysis)


def _check_data_quality(request: _Request, earlier: list[LoggedLook]) -> list[str]:
    """Return the data-quality warnings. Raises if there are any and no reason was given."""
    data_warnings = find_data_warnings(request.cut.data, earlier[-1] if earlier else None)
    if data_warnings and not request.meeting.reason:
        raise InputError(
            f"{' '.join(data_warnings)} Nothing was logged. Correct the data or, if they are"
            " right, say why with --reason."
        )
    return data_warnings


def _validate_not_superseded(cut: DataCut, versions: list[LoggedLook]) -> None:
    if old_look := cut.find_matching_look(versions):
        raise InputError(
            f"These data are a version of look {old_look.number} that has been superseded. Use the"
            f" corrected ones or, to go back to these, `--corrects {old_look.number}` with a"
            " --reason."
        )
