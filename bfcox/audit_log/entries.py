"""The content of a look's record: evidence, thresholds and provenance."""

import hashlib
import platform
from collections.abc import Sequence
from dataclasses import dataclass, replace
from importlib import metadata
from pathlib import Path
from typing import Self

import numpy as np

from bfcox.audit_log.history import LoggedLook
from bfcox.audit_log.serialisation import (
    serialise_arm,
    serialise_boundary,
    serialise_cox_estimate,
    serialise_interval,
    serialise_posterior,
)
from bfcox.audit_log.storage import JsonObject
from bfcox.base.version import __version__
from bfcox.data.load import TrialData
from bfcox.data.table import CalendarTime, SurvivalTable
from bfcox.evidence.curves.patients import build_table_curve
from bfcox.evidence.patients import analyse_table
from bfcox.evidence.results import BayesFactor
from bfcox.monitoring.information import measure_information, needs_information
from bfcox.monitoring.schedule import find_cutoff_time
from bfcox.monitoring.spec import ComparisonSpec
from bfcox.monitoring.trajectories import LookEvaluator
from bfcox.sequential.boundaries import Boundary
from bfcox.sequential.decision import LogThresholds, LookHistory, solve_history
from bfcox.sequential.estimation import compute_repeated_intervals, is_group_sequential
from bfcox.sequential.prior_transfer import solve_for_prior
from bfcox.sequential.stopping import StoppingRule

DEFAULT_HARM_THRESHOLD = 20.0  # the threshold of a safety look, where the plan has none for harm


@dataclass(frozen=True)
class DataCut:
    """The data of one meeting, with its cutoff `date`, event count and SHA-256 `digest`."""

    data: TrialData
    date: CalendarTime | None
    events: int
    digest: str

    @classmethod
    def from_data(cls, data: TrialData) -> Self:
        table = data.table
        date = table.calendar.to_display_time(find_cutoff_time(table)) if table.calendar else None
        return cls(data, date, int(table.event.sum()), compute_data_digest(table))

    @property
    def table(self) -> SurvivalTable:
        return self.data.table

    def find_matching_look(self, looks: Sequence[LoggedLook]) -> LoggedLook | None:
        """Return the last of `looks` whose data digest matches, or None."""
        return next((look for look in looks[::-1] if look.data_sha256 == self.digest), None)


def restore_boundaries(looks: Sequence[LoggedLook], rule: StoppingRule) -> list[Boundary]:
    """Return the logged boundaries with `final` recomputed.

    An amendment or a correction may have changed which look ends the trial.
    """
    last = next((look for look in looks[::-1] if look.kind != "safety"), None)
    has_ended = bool(last and (last.declared_final or rule.is_final_count(last.events)))
    return [replace(look.boundary, final=has_ended and look is last) for look in looks]


class LookAnalyser:
    """The evidence and the record of one new look. `look` has its events and its efficiency."""

    def __init__(self, cut: DataCut, comparison: ComparisonSpec, rule: StoppingRule) -> None:
        self._cut, self._comparison = cut, comparison
        settings, self._events = comparison.analysis, np.array([cut.events])
        self._curve = build_table_curve(
            cut.table, settings, thorough=needs_information(rule, cut.table)
        )
        (efficiency,), (self._estimate,) = measure_information(
            self._curve, lambda _: cut.table, self._events, settings, rule
        )
        self.look = Boundary(cut.events, efficiency=efficiency)

    def build_fields(
        self, rule: StoppingRule, history: LookHistory
    ) -> tuple[JsonObject, BayesFactor]:
        """The record's fields for the one new look of `history`, and that look's full analysis."""
        cut, settings = self._cut, self._comparison.analysis
        if history.new[0].safety:
            rule = replace(rule, harm=rule.harm or DEFAULT_HARM_THRESHOLD)
        rule = solve_history(rule, history)
        rules = [solve_for_prior(rule, prior) for prior in settings.priors]
        evaluator = LookEvaluator(self._curve, self._events, settings, rule)
        values = evaluator(LogThresholds.from_rules(rules).select_looks(slice(-1, None)))
        evidence = evaluator.evidence
        analysis = analyse_table(cut.table, settings, sample=evidence.samples.get(0))
        boundary = (rule.describe_boundaries() if rule.has_formula else rule.boundaries)[-1]
        fields = {
            "date": cut.date,
            "n": cut.table.count_patients(),
            "events": cut.events,
            "kind": boundary.kind,
            "log_bf10": evidence.log_bf10[:, 0],
            "log_bf10_error": evidence.error[:, 0],
            "log_e": None if values.log_e is None else values.log_e[:, 0],
            "log_bf_harm": None if values.log_bf_harm is None else values.log_bf_harm[:, 0],
            "methods": evidence.method[:, 0],
            "error_goal": evidence.target_error[0, 0],
            "boundary": serialise_boundary(boundary),
            "control": serialise_arm(analysis.control),
            "treated": serialise_arm(analysis.treated),
            "cox": serialise_cox_estimate(analysis.cox),
            "posterior": serialise_posterior(analysis.posterior),
            "estimate": serialise_cox_estimate(self._estimate),
            "repeated": serialise_interval(self._compute_interval(rule, evidence.log_bf10.item(0))),
            "repeated_level": self._comparison.repeated_level,
            "data_sha256": cut.digest,
        }
        return fields, analysis

    def _compute_interval(self, rule: StoppingRule, log_bf10: float) -> tuple[float, float] | None:
        if not is_group_sequential(rule):
            return None
        count, level = len(rule.boundaries), self._comparison.repeated_level
        estimates = [None] * (count - 1) + [self._estimate]
        return compute_repeated_intervals(rule, estimates, level, [log_bf10] * count)[-1]


def collect_provenance(path: Path | None) -> JsonObject:
    digest = None
    if path and path.expanduser().is_file():
        with path.expanduser().open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()
    return {"file_sha256": digest, "software": get_software_versions()}


def get_software_versions() -> dict[str, str]:
    libraries = {name: metadata.version(name) for name in ("numpy", "scipy", "pandas")}
    return {"bfcox": __version__, "python": platform.python_version(), **libraries}


def compute_data_digest(table: SurvivalTable) -> str:
    """Return the SHA-256 of the analysed columns, independent of file format and row order."""
    optional = [table.start, table.stratum, table.group, table.calendar and table.calendar.enrolled]
    columns = [table.time, table.event, table.arm, *(c.values for c in table.covariates)]
    matrix = np.array([*columns, *(column for column in optional if column is not None)], "<f8")
    return hashlib.sha256(matrix[:, np.lexsort(matrix)].tobytes()).hexdigest()
