"""The Bayes factor at every look, under each prior."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bfcox.base.errors import InputError
from bfcox.base.tasks import limit_blas_threads, track_progress
from bfcox.cox.likelihood.counting import count_at_risk
from bfcox.evidence.curves.curve import LogLikelihoodCurve
from bfcox.evidence.curves.patients import build_adjusted_curve, build_two_group_curve, join_curves
from bfcox.evidence.e_values import combine_edge_tests, compute_log_e, list_edge_tests
from bfcox.evidence.evaluation import MAX_ERROR, Evidence
from bfcox.evidence.hypotheses import HARM_PRIOR, Hypotheses
from bfcox.evidence.spec import AnalysisSpec
from bfcox.monitoring.schedule import Schedule
from bfcox.priors.distributions import Prior
from bfcox.sequential.decision import LogThresholds, LookEvidence, find_first_stops
from bfcox.sequential.stopping import StoppingRule

# A look within this many errors of a threshold is sampled, and then sampled more finely.
INDETERMINATE_MARGIN = 3.0
_REFINED_TARGET_ERRORS = (0.003, 0.001)
# From this count, even a costly curve is cheaper than a bridge for each prior.
_THOROUGH_PRIOR_COUNT = 10


class LookCurves(NamedTuple):
    """The likelihood curve, and the numbers of patients and events, at each look."""

    curve: LogLikelihoodCurve
    n: np.ndarray
    events: np.ndarray


def build_schedule_curve(
    schedule: Schedule, settings: AnalysisSpec, *, thorough: bool = False
) -> LookCurves:
    """Compute the curve in batches of looks. `schedule` must have at least one look."""
    parts, n, events = [], [], []
    batches = schedule.split_batches()
    with limit_blas_threads():
        for times in track_progress(batches, len(batches), "looks"):
            table, time, event = schedule.compute_follow_up(times)
            counts = count_at_risk(time, event, table.arm, table.stratum, table.start)
            parts.append(build_two_group_curve(counts, settings))
            n += [table.count_patients(present) for present in time >= 0]
            events.append(event.sum(axis=1))
    thorough = thorough or len(settings.priors) >= _THOROUGH_PRIOR_COUNT
    curve = build_adjusted_curve(
        join_curves(parts), schedule.cut_table, settings, thorough=thorough
    )
    return LookCurves(curve, np.array(n), np.concatenate(events))


class LookEvaluator:
    """Computes the evidence in `curve` as accurately as the thresholds of its looks require.

    After a call, `evidence` has BF10 with its error and method, `values` what the rule judges, and
    `is_indeterminate` the entries whose log BF10 is within its numerical error of a threshold.
    """

    evidence: Evidence
    values: LookEvidence
    is_indeterminate: np.ndarray

    def __init__(
        self,
        curve: LogLikelihoodCurve,
        events: np.ndarray,
        settings: AnalysisSpec,
        rule: StoppingRule,
    ) -> None:
        self._curve, self._events, self._settings, self._rule = curve, events, settings, rule

    def __call__(self, thresholds: LogThresholds) -> LookEvidence:
        settings = self._settings
        context = LookEvidence(
            self._events,
            np.empty(0),
            self._compute_log_e(thresholds),
            self._compute_log_bf_harm(thresholds),
        )
        self.evidence = Evidence(self._curve, settings.priors, settings.hypotheses)
        self.is_indeterminate = _refine_evidence(self.evidence, thresholds, context)
        self.values = context._replace(log_bf10=self.evidence.log_bf10)
        if settings.hypotheses.point_null is not None:
            self.values = self.values._replace(log_e=self.evidence.log_bf10)
        return self.values

    def _compute_log_e(self, thresholds: LogThresholds) -> np.ndarray | None:
        """With a margin, log E: where the rule needs it, or where it takes no sampling."""
        priors, hypotheses = self._settings.priors, self._settings.hypotheses
        if hypotheses.point_null is not None:
            return None
        if self._rule.needs_e_value:
            tests = [
                self._test_against(thresholds.upper, self._curve, priors, test)
                for test in list_edge_tests(hypotheses)
            ]
            return combine_edge_tests(hypotheses, tests)
        if not self._settings.is_exact:
            return None
        try:
            return compute_log_e(self._curve, priors, hypotheses)
        except InputError:  # the prior all but rules out one side of an edge
            return None

    def _compute_log_bf_harm(self, thresholds: LogThresholds) -> np.ndarray | None:
        """For a constant effect, since a delayed shape would ignore early harm."""
        if (hypotheses := self._rule.harm_hypotheses) is None:
            return None
        row = self._test_against(
            thresholds.harm[:1], self._curve.constant, [HARM_PRIOR], hypotheses
        )
        return row.repeat(len(self._settings.priors), axis=0)

    def _test_against(
        self,
        log_upper: np.ndarray,
        curve: LogLikelihoodCurve,
        priors: Sequence[Prior],
        hypotheses: Hypotheses,
    ) -> np.ndarray:
        """log BF10 of a further test, (priors, looks), refined where it is near `log_upper`."""
        evidence, never = Evidence(curve, priors, hypotheses), np.full(log_upper.shape, np.inf)
        context = LookEvidence(self._events, evidence.log_bf10)
        _refine_evidence(evidence, LogThresholds(-never, log_upper, never), context)
        return evidence.log_bf10


def _refine_evidence(
    evidence: Evidence, thresholds: LogThresholds, context: LookEvidence
) -> np.ndarray:
    """Sample until no decision depends on an approximate curve. Returns the indeterminate entries.

    Under each prior, the stopping look (or else the last) is sampled, and so is every look before
    it that is within `INDETERMINATE_MARGIN` errors of a threshold. A sampled value may change the
    stopping look, so this repeats until nothing more is sampled.
    """
    looks = np.arange(evidence.log_bf10.shape[1])

    def classify_shifted(error_multiple: float) -> np.ndarray:
        shift = error_multiple * evidence.error if error_multiple else 0
        return thresholds.classify_looks(context._replace(log_bf10=evidence.log_bf10 + shift))

    while True:
        codes, stop_indices = find_first_stops(classify_shifted(0))
        last = np.where(codes, stop_indices, looks[-1])[:, None]
        is_close = classify_shifted(-INDETERMINATE_MARGIN) != classify_shifted(INDETERMINATE_MARGIN)
        indeterminate = is_close & (looks <= last)
        steps = [
            (indeterminate | (looks == last), MAX_ERROR),
            *((indeterminate, target_error) for target_error in _REFINED_TARGET_ERRORS),
        ]
        if not any(evidence.sample_looks(mask, target_error) for mask, target_error in steps):
            return np.asarray(indeterminate)
