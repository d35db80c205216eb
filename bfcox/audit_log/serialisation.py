"""The keys under which a log stores the parts of a record.

They belong to the file format, and do not follow the attributes or the keys of `--json`.
"""

import math
from typing import Any

from bfcox.audit_log.plan_snapshot import Change
from bfcox.audit_log.storage import JsonObject
from bfcox.base.results import serialise_attributes
from bfcox.evidence.periods import CoxEstimate
from bfcox.evidence.results import Arm, Posterior
from bfcox.sequential.boundaries import Boundary

_BOUNDARY_KEYS = """
    events upper lower harm final safety z_upper z_lower z_harm z_upper_other z_lower_other p_upper
    p_lower hr_upper hr_lower hr_harm hr_upper_other hr_lower_other p_hr_below_1_upper
    p_hr_below_1_lower alpha_spent efficiency
"""
_ARM_KEYS = "name n events"
_COX_KEYS = "log_hr se hr lower upper p level"
_CHANGE_KEYS = "comparison key was now"


def serialise_boundary(boundary: Boundary) -> JsonObject:
    return serialise_attributes(boundary, _BOUNDARY_KEYS)


def deserialise_boundary(stored: JsonObject) -> Boundary:
    """A null is an infinite threshold, or a value that was not computed: the field's default."""
    keys = [key for key in _BOUNDARY_KEYS.split() if stored.get(key) is not None]
    return Boundary(**{key: stored[key] for key in keys})


def serialise_arm(arm: Arm | None) -> JsonObject | None:
    return None if arm is None else serialise_attributes(arm, _ARM_KEYS)


def deserialise_arm(stored: JsonObject | None) -> Arm | None:
    return None if stored is None else Arm(stored["name"], stored["n"], stored["events"])


def serialise_cox_estimate(estimate: CoxEstimate | None) -> JsonObject | None:
    return None if estimate is None else serialise_attributes(estimate, _COX_KEYS)


def deserialise_cox_estimate(stored: JsonObject | None) -> CoxEstimate | None:
    return None if stored is None else CoxEstimate(*_read_numbers(stored, _COX_KEYS))


def serialise_posterior(posterior: Posterior) -> JsonObject:
    return {"value": posterior.median, "lower": posterior.lower, "upper": posterior.upper}


def deserialise_posterior(stored: JsonObject) -> list[float]:
    """The median, and the lower and upper limits."""
    return _read_numbers(stored, "value lower upper")


def serialise_interval(limits: tuple[float, float] | None) -> JsonObject | None:
    return None if limits is None else {"lower": limits[0], "upper": limits[1]}


def deserialise_interval(stored: JsonObject | None) -> tuple[float, float] | None:
    if stored is None:
        return None
    lower, upper = _read_numbers(stored, "lower upper")
    return lower, upper


def serialise_change(change: Change) -> JsonObject:
    return serialise_attributes(change, _CHANGE_KEYS)


def deserialise_change(stored: JsonObject) -> Change:
    return Change(stored["comparison"], stored["key"], stored["was"], stored["now"])


def _read_numbers(stored: JsonObject, keys: str) -> list[Any]:
    """JSON holds an infinite limit as null."""
    return [math.inf if stored[key] is None else stored[key] for key in keys.split()]
