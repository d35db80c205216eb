"""Monitoring procedures: each applies the public API to one trial and returns its last result."""

import json
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

import bfcox

from .generator import compute_logrank_z, cut_data, find_cutoff

type Options = dict[str, Any]

DATA_OPTIONS = {
    "enrolled": "enrolled",
    "time": "time",
    "time_unit": "months",
    "event": "event",
    "arm": "arm",
}
ONE_DAY = 12 / 365.25
PROMISING_Z = 1.96
REASON = "The committee requested it"


def format_toml(options: Options) -> str:
    """Serialise numbers, strings and lists, whose JSON syntax is also valid TOML."""
    return "".join(f"{key} = {json.dumps(value)}\n" for key, value in options.items())


@dataclass(frozen=True)
class StatedPlan:
    """A plan that consists of `options` and the data's columns."""

    options: Options

    @property
    def text(self) -> str:
        return format_toml({"version": 2, **DATA_OPTIONS, **self.options})


@dataclass(frozen=True)
class DesignedPlan:
    """The plan that `bfcox.design(**options)` saves, computed once in each process."""

    options: Options

    @cached_property
    def text(self) -> str:
        with tempfile.TemporaryDirectory() as directory:
            plan_path = Path(directory, "plan.toml")
            bfcox.design(**self.options, time_unit="months", save_plan=plan_path, workers=1)
            return f"{plan_path.read_text('utf-8')}\n[data]\n{format_toml(DATA_OPTIONS)}"


type Plan = StatedPlan | DesignedPlan


@dataclass(frozen=True)
class LoggedTrial:
    """The patients of one trial, with the paths of its plan and its log."""

    patients: pd.DataFrame
    plan_path: Path
    log_path: Path

    def log_look(self, cutoff: float, **flags: Any) -> bfcox.Monitoring:
        data = cut_data(self.patients, cutoff)
        return bfcox.monitor(data, plan=self.plan_path, log=self.log_path, cutoff=cutoff, **flags)

    def amend_plan(self, plan: Plan) -> None:
        """Log `plan` as an amendment; if bfcox refuses it, restore the previous plan file."""
        previous_text = self.plan_path.read_text("utf-8")
        self.plan_path.write_text(plan.text, "utf-8")
        try:
            bfcox.monitor(plan=self.plan_path, log=self.log_path, amend=True, reason=REASON)
        except bfcox.InputError:
            self.plan_path.write_text(previous_text, "utf-8")
            raise


@contextmanager
def open_trial(patients: pd.DataFrame, plan: Plan) -> Iterator[LoggedTrial]:
    """Write `plan` to a temporary directory, which also holds the log."""
    with tempfile.TemporaryDirectory(prefix="bfcox-error-rates-") as directory:
        plan_path = Path(directory, "plan.toml")
        plan_path.write_text(plan.text, "utf-8")
        yield LoggedTrial(patients, plan_path, Path(directory, "log.json"))


@dataclass(frozen=True)
class SingleCall:
    """Compute all the looks of `plan` in one call of `monitor`, without a log."""

    plan: Plan

    def run_trial(self, patients: pd.DataFrame) -> bfcox.Monitoring:
        if isinstance(self.plan, StatedPlan):
            return bfcox.monitor(patients, **DATA_OPTIONS, **self.plan.options)
        with open_trial(patients, self.plan) as trial:
            return bfcox.monitor(patients, plan=trial.plan_path)


@dataclass(frozen=True)
class Meeting:
    """A look at `event_count` events or at `calendar_time`; `flags` are passed to `monitor`."""

    event_count: int | None = None
    calendar_time: float | None = None
    flags: Options | None = None

    def get_cutoff(self, patients: pd.DataFrame) -> float:
        return self.calendar_time or find_cutoff(patients, self.event_count)


# Called with the cutoff of a promising look. Returns the result of the look that it logs, if any.
type Intervention = Callable[[LoggedTrial, float], bfcox.Monitoring | None]


@dataclass(frozen=True)
class Committee:
    """Log `meetings` in order until the trial stops.

    `intervention` is applied once, after the first look that does not stop the trial and has
    z > `promising_z`. If bfcox refuses it, the remaining meetings are held as scheduled.
    """

    plan: Plan
    meetings: tuple[Meeting, ...]
    intervention: Intervention | None = None
    promising_z: float = PROMISING_Z
    overrules_futility: bool = False

    def run_trial(self, patients: pd.DataFrame) -> bfcox.Monitoring:
        intervention = self.intervention
        with open_trial(patients, self.plan) as trial:
            for meeting in self.meetings:
                cutoff = meeting.get_cutoff(patients)
                result = trial.log_look(cutoff, **(meeting.flags or {}))
                if self.has_ended(result):
                    break
                if intervention and self.is_promising(patients, cutoff):
                    with suppress(bfcox.InputError):
                        result = intervention(trial, cutoff) or result
                    intervention = None
                    if self.has_ended(result):
                        break
        return result

    def is_promising(self, patients: pd.DataFrame, cutoff: float) -> bool:
        return compute_logrank_z(cut_data(patients, cutoff)) > self.promising_z

    def has_ended(self, result: bfcox.Monitoring) -> bool:
        if result.decision == "H0" and self.overrules_futility:
            return result.looks[-1].kind == "final"
        return result.decision != "continue"


def declare_final(trial: LoggedTrial, cutoff: float) -> bfcox.Monitoring:
    return trial.log_look(cutoff, final=True, reason=REASON)


def declare_final_next_day(trial: LoggedTrial, cutoff: float) -> bfcox.Monitoring:
    return declare_final(trial, cutoff + ONE_DAY)


def add_off_schedule_look(trial: LoggedTrial, cutoff: float) -> bfcox.Monitoring:
    """Log an efficacy look after one more event."""
    event_count = int(cut_data(trial.patients, cutoff)["event"].sum())
    return trial.log_look(find_cutoff(trial.patients, event_count + 1), off_schedule=True)


def amend_to_end_early(trial: LoggedTrial, cutoff: float, plan: StatedPlan) -> bfcox.Monitoring:
    """Amend `plan` so that its last look is at the next event, and log that look."""
    maximum_events = int(cut_data(trial.patients, cutoff)["event"].sum()) + 1
    earlier_looks = [count for count in plan.options["looks"] if count < maximum_events]
    trial.amend_plan(StatedPlan({**plan.options, "looks": [*earlier_looks, maximum_events]}))
    return trial.log_look(find_cutoff(trial.patients, maximum_events))


def amend_options(trial: LoggedTrial, cutoff: float, plan: StatedPlan, **changes: Any) -> None:
    trial.amend_plan(StatedPlan({**plan.options, **changes}))
