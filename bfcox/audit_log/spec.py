"""The specification of a trial's log, and of what one meeting adds to it."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from bfcox.audit_log.storage import JsonObject
from bfcox.monitoring.spec import TrialPlan


@dataclass(frozen=True, kw_only=True)
class LogSpec:
    """The log's `path` (unexpanded, for messages) and the trial's current `plan`.

    `snapshot` is that plan in the form that the log stores. `key_subjects` maps each plan key to
    what changing it affects: "schedule", "thresholds", "data", "analysis", or None for nothing.
    """

    path: Path
    plan: TrialPlan
    snapshot: JsonObject
    key_subjects: Mapping[str, str | None]

    @property
    def file(self) -> Path:
        return self.path.expanduser()


@dataclass(frozen=True, kw_only=True)
class MeetingSpec:
    """The kind of look to log, the number of a look that it `corrects`, and any amendment."""

    off_schedule: bool = False
    safety: bool = False
    final: bool = False
    corrects: int | None = None
    amend: bool = False
    reason: str | None = None
