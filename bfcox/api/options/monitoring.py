"""The options of a trial's plan and log, and of `monitor`."""

from pathlib import Path

from bfcox.api.options.analysis import AnalysisOptions
from bfcox.api.options.data import ReadingOptions
from bfcox.api.options.declare import Options
from bfcox.api.options.option_types import BooleanOption, FileOption, IntegerOption, TextOption
from bfcox.api.options.plans import PlanOptions
from bfcox.api.options.stopping import LookOptions, RuleOptions
from bfcox.base.errors import InputError
from bfcox.base.values import format_flag

MAX_REASON_LENGTH = 10_000
# Options that may differ between logged looks: the cutoff, and the data file and its format.
_PER_LOOK_OPTIONS = (
    *("data", "log", "cutoff", "date_order"),
    *PlanOptions.declared,
    *ReadingOptions.declared,
)


class LogOptions(PlanOptions, title="plan and log"):
    log: FileOption[Path | None] = FileOption(
        "with --plan: the log of the trial's real looks", in_plan=False
    )

    def _validate(self) -> None:
        if self.log and not self.plan:
            raise InputError("--log needs the trial's --plan.")

    def _is_plan_locked(self) -> bool:
        return bool(self.log and self.log.expanduser().exists())


class TrialOptions(AnalysisOptions, RuleOptions, LookOptions, LogOptions):
    """All options that affect a trial's stopping decisions."""

    def _validate(self) -> None:
        if self.is_set("enrolled") and self.shuffle:
            self.validate_unset(
                "shuffle", reason="is for a replay. With --enrolled the order is real."
            )

    @property
    def differs_from_solved_shape(self) -> bool:
        """Whether `shape` or `changes` differ from those for which the thresholds control alpha."""
        changes_differ = self.solved_changes not in ((), self.changes)
        return changes_differ or self.solved_shape not in (None, self.shape)

    @property
    def ends_at_last_date(self) -> bool:
        """Whether the looks are dates only, and a plan or per-look thresholds fix the last one."""
        if self.max_events or self.looks.counts or self.every or not self.look_dates:
            return False
        is_planned = self.plan and self.plan.version > 1 and not self.is_set_by_caller("dates")
        return (
            self.has_thresholds_by_look
            or bool(self.expected_events)
            or bool(is_planned and not self.is_set_by_caller("looks"))
        )

    def validate_plan_only(self, *allowed: str) -> None:
        """With a log, reject the call's keywords other than `allowed` and the per-look options."""
        for name in self.keywords if self.log else ():
            if name not in (*_PER_LOOK_OPTIONS, *allowed):
                raise InputError(
                    f"A logged look follows its plan alone: move {format_flag(name)} into the plan."
                )


class LogEntryOptions(Options, title="plan and log"):
    """The options of one entry in the audit log."""

    off_schedule: BooleanOption = BooleanOption("log the look although none is due", in_plan=False)
    safety: BooleanOption = BooleanOption(
        "a look that spends no alpha, uses no planned look, and can only show harm", in_plan=False
    )
    final: BooleanOption = BooleanOption(
        "end the trial with this look, early or late, and spend what is left", in_plan=False
    )
    corrects: IntegerOption[int | None] = IntegerOption(
        "these data supersede this look, which stays in the log; needs --reason", in_plan=False
    )
    amend: BooleanOption = BooleanOption(
        "log the changes made to the plan; needs --reason", in_plan=False
    )
    reason: TextOption[str | None] = TextOption(
        "why: for a correction, an amendment, or data that raise a doubt", in_plan=False
    )

    def _validate(self) -> None:
        if self.safety and (self.final or self.off_schedule):
            other = "final" if self.final else "off_schedule"
            raise InputError(
                f"A --safety look is outside the schedule: leave out {format_flag(other)}."
            )
        if self.reason is not None and not 0 < len(self.reason.strip()) <= MAX_REASON_LENGTH:
            raise InputError(
                f"--reason takes some words, in up to {MAX_REASON_LENGTH:,} characters."
            )
        for name in ("corrects", "amend"):
            if getattr(self, name) and self.reason is None:
                raise InputError(f"{format_flag(name)} needs a --reason, which is kept in the log.")


class MonitorOptions(TrialOptions, LogEntryOptions):
    def _validate(self) -> None:
        self.validate_plan_only(*LogEntryOptions.declared)
        entry_options = [name for name in LogEntryOptions.declared if getattr(self, name)]
        if not self.log:
            self.validate_unset(*entry_options, reason="has no use without --log.")
        if self.amend and self.data is None:
            look_options = [name for name in entry_options if name not in ("amend", "reason")]
            self.validate_unset(*look_options, "cutoff", reason="needs the data of a look.")
