"""Deciding simulated trials whose looks have other event counts than the planned ones.

Solving thresholds costs far more than simulating a run, so runs are grouped by their event counts.
A history is a row of counts, with NO_LOOK after the final look.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from bfcox.sequential.boundaries import Boundary
from bfcox.sequential.calibration import solve_thresholds
from bfcox.sequential.decision import LookEvidence, LookHistory, decide_trial
from bfcox.sequential.stopping import StoppingRule

NO_LOOK = -1
PILOT_RUNS = 256
_MAX_GROUPS = 32


def solve_at_events(rule: StoppingRule, events: Sequence[float]) -> StoppingRule:
    """A solved `rule` at looks with these `events`, of which the last is final.

    Unlike `solve_boundaries`, it reuses the solved parameters and the unchanged first boundaries.
    """
    looks = [Boundary(count, final=index == len(events) - 1) for index, count in enumerate(events)]
    fixed_count = 0
    for look, solved in zip(looks, rule.boundaries, strict=False):
        if (look.events, look.final) != (solved.events, solved.final):
            break
        fixed_count += 1
    looks[:fixed_count] = rule.boundaries[:fixed_count]
    return replace(rule, boundaries=solve_thresholds(rule, looks, fixed_count))


@dataclass(frozen=True)
class GroupedRule:
    """A `rule`, and its solution at the event counts of each group of runs."""

    rule: StoppingRule
    group_rules: tuple[StoppingRule, ...] = ()

    @classmethod
    def from_histories(cls, rule: StoppingRule, histories: np.ndarray | None) -> Self:
        """A group for each of the first distinct `histories`, and for each other look count."""
        rows = [] if histories is None else histories[:PILOT_RUNS].tolist()
        group_rules: list[StoppingRule] = []
        for events in dict.fromkeys(tuple(x for x in row if x != NO_LOOK) for row in rows):
            is_new_length = all(len(group.boundaries) != len(events) for group in group_rules)
            if events and (len(group_rules) < _MAX_GROUPS or is_new_length):
                group_rules.append(solve_at_events(rule, events))
        return cls(rule, tuple(group_rules))

    def decide_runs(
        self, evidence: LookEvidence, histories: np.ndarray | None, obeys_futility: bool = True
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each run's decision code and stop index. Without `histories`, all looks are planned."""
        codes, stop_indices = np.zeros((2, len(evidence.events)), dtype=int)
        groups = [(self.rule, np.arange(len(codes)))]
        if histories is not None:
            groups = self._assign_groups(histories)
        for rule, rows in groups:
            cells = rows, slice(len(rule.boundaries))
            part = LookEvidence._make(None if x is None else x[cells] for x in evidence)
            applied_rule = rule if obeys_futility else rule.without_futility()
            decision = decide_trial(applied_rule, LookHistory(), part)
            codes[rows], stop_indices[rows] = decision.codes, decision.stop_indices
        return codes, stop_indices

    def _assign_groups(self, histories: np.ndarray) -> list[tuple[StoppingRule, np.ndarray]]:
        """Each group's rule and run indices. A run joins the nearest group with as many looks."""
        look_counts, groups = (histories != NO_LOOK).sum(axis=1), []
        for look_count in np.unique(look_counts[look_counts > 0]).tolist():
            rows = np.flatnonzero(look_counts == look_count)
            events = histories[rows, :look_count]
            rules = [rule for rule in self.group_rules if len(rule.boundaries) == look_count]
            rules = rules or list(self.from_histories(self.rule, events).group_rules)
            roots = np.sqrt(events)  # which have about the same variance at every look
            distances = [
                np.square(roots - np.sqrt([look.events for look in rule.boundaries])).sum(axis=1)
                for rule in rules
            ]
            nearest = np.argmin(distances, axis=0)
            groups += [(rules[index], rows[nearest == index]) for index in np.unique(nearest)]
        return groups
