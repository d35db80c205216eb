"""The options of `design`."""

from pathlib import Path
from typing import Any, Literal, Self

from bfcox.api.options.assumptions import AssumptionOptions
from bfcox.api.options.data import DataOptions, RawValueOption
from bfcox.api.options.declare import Options
from bfcox.api.options.monitoring import TrialOptions
from bfcox.api.options.option_types import (
    ChoiceOption,
    IntegerOption,
    NumberOption,
    OutputOption,
    TextOption,
)
from bfcox.api.options.runtime import WorkerOptions
from bfcox.base.errors import InputError

MAX_RUNS = 10_000_000


class SolvingOptions(Options, title="solving and simulation"):
    duration: NumberOption[float | None] = NumberOption(
        "the latest time of the last look; without --n, the patients are solved for",
        above=0,
        below=1e9,
        metavar="TIME",
    )
    follow_up: NumberOption[float | None] = NumberOption(
        "instead of --duration: the time from the last enrolment to the last look",
        minimum=0,
        below=1e9,
        metavar="TIME",
    )
    opens: RawValueOption = RawValueOption(
        "the date of the first enrolment, to give the looks' dates; needs --time-unit",
        metavar="DATE",
    )
    design_unit: ChoiceOption[Literal["days", "weeks", "months", "years"] | None] = ChoiceOption(
        "in a plan: the unit of its design's times, which are converted to that of the data"
    )
    runs: IntegerOption[int] = IntegerOption(
        "simulated trials for each scenario; 0 for the formula alone",
        default=10_000,
        minimum=0,
        maximum=MAX_RUNS,
    )


class ProtocolOptions(Options, title="the protocol"):
    output: OutputOption[Path | None] = OutputOption(
        "write the statistical section of a protocol as a web page, and the plan beside it",
        suffixes=(".html", ".htm"),
    )
    save_plan: OutputOption[Path | None] = OutputOption(
        "write the design as a plan; by default named as --output", suffixes=(".toml",)
    )
    title: TextOption[str | None] = TextOption("the heading of the page")

    def _expand(self, raw_values: dict[str, Any]) -> dict[str, Any]:
        if "output" in raw_values and "save_plan" not in raw_values:
            page_path = ProtocolOptions.declared["output"].parse(raw_values["output"])
            raw_values = raw_values | {"save_plan": page_path.with_suffix(".toml")}
        return super()._expand(raw_values)


class DesignOptions(
    ProtocolOptions,
    AssumptionOptions,
    SolvingOptions,
    TrialOptions,
    WorkerOptions,
    omit=(
        *("below", "prior_odds", "shuffle", "level"),
        *("frailty_prior", "baseline_confidence", "baseline_rate"),
    ),
):
    @property
    def power_to_solve(self) -> float | None:
        """The target power; None also if the events are fixed and `power` only sets futility."""
        has_effect = self.hr or self.design_prior
        has_events = self.max_events or self.looks.counts
        if self.futility and has_events and (self.fractions or not has_effect):
            return None
        is_sized = self.looks.counts or self.expected_events
        is_solved = self.futility and self.is_set("alpha_factor", "upper") and is_sized
        return None if is_solved and not self.is_set_by_caller("power") else self.power

    def drop_stale_solution(self) -> Self:
        """Drop the plan's solved values if the call's alpha, power or shape invalidates them."""
        options = self
        if self.is_set_by_caller("alpha") or (self.alpha and self.differs_from_solved_shape):
            options = options.replace(upper=None, alpha_factor=self.keywords.get("alpha_factor"))
        if self.is_set_by_caller("power") and self.plan and "alpha_factor" in self.plan.content:
            options = options.replace(futility_hr=self.keywords.get("futility_hr"))
        if self.power_to_solve:
            options = options.replace(expected_events=self.keywords.get("expected_events"))
        if self.is_set_by_caller("power") and self.plan and "n" in self.plan.content:
            options = options.replace(duration=self.keywords.get("duration"))
        return options

    def _validate(self) -> None:
        self.validate_unset(
            "design_unit", reason="is a key of a plan. Give --time-unit.", in_plan=False
        )
        if self.is_set_by_caller("prior"):
            self.validate_single_prior()
        if self.method == "bridge" or self.model != "cox":
            reason = "has no use: a design is simulated with the exact Cox Bayes factor."
            self.validate_unset("method", "model", reason=reason, in_plan=False)
        if self.runs == 1:
            raise InputError("--runs must be 2 or more, or 0 for the formula alone.")
        if not (self.output or self.save_plan):
            self.validate_unset("title", reason="has no use without --output.", in_plan=False)
        if self.data is None:
            self._validate_planning()
            return
        unused = ["design_prior", "median", "hazards", "breaks", "stratum_shares", "stratum_hrs"]
        unused += ["covariate_hr", "duration", "follow_up", "opens", "output", "save_plan"]
        if not self.futility:
            unused.append("power")
        self.validate_unset(*unused, reason="has no use with interim data.", in_plan=False)
        if not self.runs:
            raise InputError("A prediction from interim data is simulated: give --runs above 0.")

    def _validate_planning(self) -> None:
        unused = [name for name in DataOptions.declared if name != "time_unit"]
        reason = "has no use without interim data."
        self.validate_unset(*unused, "lost_after", "log", reason=reason, in_plan=False)
        if self.is_set("duration") and self.is_set("follow_up"):
            raise InputError("--duration and --follow-up both end the trial: give one.")
        if self.opens is not None and not self.time_unit:
            raise InputError("--opens needs --time-unit, the unit of the design's times.")
        if self.look_dates:
            reason = "does not go with --dates: a design's looks are times or event counts."
            self.validate_unset(
                "every", "fractions", "max_events", "duration", "follow_up", reason=reason
            )
            if self.looks.counts:
                self.validate_unset("looks", reason=reason)
