"""The parsed content of a log: every version of every look, and every amendment."""

import datetime
import math
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

from bfcox.audit_log.plan_snapshot import (
    Change,
    ComparisonName,
    read_hypotheses,
    read_version_1_thresholds,
    split_comparisons,
)
from bfcox.audit_log.serialisation import (
    deserialise_arm,
    deserialise_boundary,
    deserialise_change,
    deserialise_cox_estimate,
    deserialise_interval,
    deserialise_posterior,
)
from bfcox.audit_log.storage import JsonObject, RecordChain, read_chain
from bfcox.base.files import PathLike
from bfcox.base.presentation import Presentable
from bfcox.base.values import parse_number
from bfcox.data.table import CalendarTime
from bfcox.evidence.hypotheses import Hypotheses
from bfcox.evidence.periods import CoxEstimate
from bfcox.evidence.results import Arm
from bfcox.sequential.boundaries import Boundary


@dataclass(frozen=True)
class LoggedEstimate(Presentable):
    """A hazard ratio with its interval."""

    value: float
    lower: float
    upper: float

    json_keys = "value lower upper"
    text_module = "audit_log"


@dataclass(frozen=True, kw_only=True)
class LoggedLook(Presentable):
    """One version of a look. The evidence tuples have one item per formula in `priors`.

    `kind` is "interim", "final" or "safety". The `cox` estimate, the `posterior` and the arms are
    None in entries of format version 1. `skipped` lists planned looks that were not made, and
    `doubts` the data-quality warnings that were overridden.

    Entries before format version 3 have `is_legacy`, and none of the fields after it. `estimate`
    is the centre of the `repeated` interval, whose level is `repeated_level`. `ends_early` marks a
    look declared final ahead of the plan. `floor_look` is the look that had already shown these
    data, whose threshold this one may not undercut.
    """

    comparison: ComparisonName
    number: int
    date: CalendarTime | None
    n: int
    events: int
    kind: str
    declared_final: bool  # by --final, and not by reaching the maximum
    off_schedule: bool
    skipped: tuple[str, ...]
    priors: tuple[str, ...]
    log_bf10: tuple[float, ...]
    log_bf10_error: tuple[float, ...]
    log_bf_harm: tuple[float, ...] | None
    methods: tuple[str, ...]
    boundary: Boundary
    control: Arm | None
    treated: Arm | None
    cox: CoxEstimate | None
    posterior: LoggedEstimate | None
    reason: str | None
    doubts: tuple[str, ...]
    corrects: bool
    superseded: bool = False
    logged_at: str
    data_sha256: str
    target_error: float = field(repr=False)
    plan: JsonObject = field(repr=False)  # the comparison's snapshot at the time of the look
    is_legacy: bool
    log_e: tuple[float, ...] | None
    estimate: CoxEstimate | None
    repeated: tuple[float, float] | None
    repeated_level: float | None
    ends_early: bool
    floor_look: int | None

    json_keys = """
        comparison number date n events kind declared_final off_schedule skipped priors log_bf10
        log_bf10_error log_bf_harm methods boundary control treated cox posterior reason doubts
        corrects superseded logged_at data_sha256
    """
    text_module = "audit_log"

    @property
    def hypotheses(self) -> Hypotheses:
        return read_hypotheses(self.plan)

    @property
    def shows_harm(self) -> bool:
        return self.log_bf_harm is not None and self.log_bf_harm[0] >= math.log(self.boundary.harm)

    @property
    def hr(self) -> LoggedEstimate | None:
        return LoggedEstimate(self.cox.hr, self.cox.lower, self.cox.upper) if self.cox else None


@dataclass(frozen=True)
class Amendment(Presentable):
    """A change of plan, with its possible `effects` on the error rates.

    `after` maps each comparison to the number of looks logged before the amendment.
    """

    logged_at: str
    reason: str
    changes: tuple[Change, ...]
    after: dict[ComparisonName, int]
    effects: tuple[str, ...]

    json_keys = "logged_at reason changes after effects"
    text_module = "audit_log"


@dataclass(frozen=True)
class History:
    """All records of a log. `comparisons` lists the current ones, then dropped ones with looks."""

    comparisons: tuple[ComparisonName, ...]
    entries: tuple[LoggedLook, ...]
    amendments: tuple[Amendment, ...]

    @classmethod
    def from_chain(cls, chain: RecordChain) -> Self:
        plan = chain.plan
        entries: list[LoggedLook] = []
        amendments = []
        for record in chain.list_records():
            if "number" in record:
                entries.append(_read_look(record, plan))
                continue
            plan, renamed = record["plan"], dict(record.get("renamed", ()))
            entries = [
                replace(look, comparison=renamed.get(look.comparison, look.comparison))
                for look in entries
            ]
            if record["changes"]:  # otherwise the record only adds a prior's formula
                amendments.append(_read_amendment(record, entries))
        latest = {(look.comparison, look.number): look for look in entries}
        entries = [
            replace(look, superseded=latest[look.comparison, look.number] is not look)
            for look in entries
        ]
        names = dict.fromkeys([*split_comparisons(plan), *(look.comparison for look in entries)])
        return cls(tuple(names), tuple(entries), tuple(amendments))

    @property
    def is_legacy(self) -> bool:
        """Whether the trial began under format version 1 or 2."""
        return bool(self.entries) and self.entries[0].is_legacy

    def list_versions(self, comparison: ComparisonName = None) -> list[LoggedLook]:
        """Return the comparison's looks in logging order, including superseded versions."""
        return [look for look in self.entries if look.comparison == comparison]

    def list_looks(self, comparison: ComparisonName = None) -> list[LoggedLook]:
        """Return the current version of each of the comparison's looks, ordered by number."""
        current = [look for look in self.list_versions(comparison) if not look.superseded]
        return sorted(current, key=lambda look: look.number)


def read_history(path: PathLike) -> History:
    """Read a log and verify its hash chain. Writes nothing, not even a lock file."""
    return History.from_chain(read_chain(Path(path)))


def format_date(date: CalendarTime) -> str:
    return str(date) if isinstance(date, datetime.date) else f"time {date:.6g}"


def _read_amendment(record: JsonObject, earlier: list[LoggedLook]) -> Amendment:
    after: dict[ComparisonName, int] = {}
    for look in earlier:
        after[look.comparison] = max(look.number, after.get(look.comparison, 0))
    changes = tuple(map(deserialise_change, record["changes"]))
    effects = tuple(record["effects"])
    return Amendment(record["logged_at"], record["reason"], changes, after, effects)


def _read_look(record: JsonObject, plan: JsonObject) -> LoggedLook:
    comparison_plan = split_comparisons(plan)[record.get("comparison")]
    if "kind" not in record:
        record = _migrate_version_1(record, comparison_plan)
    date, harm = record["date"], record.get("log_bf_harm")
    posterior, log_e = record.get("posterior"), record.get("log_e")
    return LoggedLook(
        comparison=record.get("comparison"),
        number=record["number"],
        date=datetime.date.fromisoformat(date) if isinstance(date, str) else date,
        n=record["n"],
        events=record["events"],
        kind=record["kind"],
        declared_final=record.get("declared_final", False),
        off_schedule=record["off_schedule"],
        skipped=tuple(record.get("skipped", ())),
        priors=tuple(comparison_plan["prior"]),
        log_bf10=tuple(record["log_bf10"]),
        log_bf10_error=tuple(record["log_bf10_error"]),
        log_bf_harm=harm and tuple(harm),
        methods=tuple(record["methods"]),
        boundary=deserialise_boundary(record["boundary"]),
        control=deserialise_arm(record.get("control")),
        treated=deserialise_arm(record.get("treated")),
        cox=deserialise_cox_estimate(record.get("cox")),
        posterior=LoggedEstimate(*deserialise_posterior(posterior)) if posterior else None,
        reason=record.get("reason"),
        doubts=tuple(record.get("doubts", ())),
        corrects=record.get("corrects", False),
        logged_at=record["logged_at"],
        data_sha256=record["data_sha256"],
        target_error=record["error_goal"],
        plan=comparison_plan,
        is_legacy="log_e" not in record,
        log_e=log_e and tuple(log_e),
        estimate=deserialise_cox_estimate(record.get("estimate")),
        repeated=deserialise_interval(record.get("repeated")),
        repeated_level=record.get("repeated_level"),
        ends_early=record.get("ends_early", False),
        floor_look=record.get("floor_look"),
    )


def _migrate_version_1(record: JsonObject, plan: JsonObject) -> JsonObject:
    """Add the thresholds and methods, which format version 1 left implicit in the plan."""
    boundary = {"events": record["events"], "upper": None, "lower": 0.0, "harm": None}
    if record["events"] >= parse_number("min_events", plan.get("min_events", 0)):
        boundary |= read_version_1_thresholds(plan)
    is_adjusted = any(plan.get(key) for key in ("covariates", "categorical", "frailty"))
    model, method = (str(plan.get(key, "")).strip().casefold() for key in ("model", "method"))
    is_sampled = is_adjusted or model not in ("", "cox") or method == "bridge"
    methods = [record.get("method", "bridge" if is_sampled else "quadrature")] * len(plan["prior"])
    return record | {"kind": "interim", "boundary": boundary | {"final": False}, "methods": methods}
