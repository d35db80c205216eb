"""The options of `describe` and `fit`."""

from typing import Any, Literal

from bfcox.api.options.analysis import Model, SamplingOptions, TieOptions
from bfcox.api.options.data import ColumnListOption, ColumnOption, ConditionsOption, DataOptions
from bfcox.api.options.declare import Option, Options
from bfcox.api.options.option_types import (
    BooleanOption,
    ChoiceOption,
    IntegerOption,
    NumberListOption,
    NumberOption,
)
from bfcox.api.options.plans import PlanOptions
from bfcox.api.options.priors import PriorOption
from bfcox.base.errors import InputError
from bfcox.base.values import parse_times


class TimeListOption(NumberListOption):
    metavar = "TIMES"

    def parse(self, value: Any) -> tuple[float, ...]:
        return parse_times(self.name, value)


class ProfilesOption(Option[Any, Any]):
    """Conditions, a list of them or a data frame. They are parsed against the fitted model."""

    type_description, metavar = "conditions", "COL=V,..."

    def merge_repeated(self, texts: list[str]) -> Any:
        return texts


class CurveOptions(Options, title="curves and comparisons"):
    reference: ConditionsOption = ConditionsOption(
        "the category that the others are compared with, by default the first in order"
    )
    times: TimeListOption = TimeListOption(
        "tabulate the curves at these times, by default at round ones"
    )


class HorizonOptions(Options, title="absolute effects"):
    horizon: NumberOption[float | None] = NumberOption(
        "give risks, the number needed to treat and restricted means at this time of follow-up",
        above=0,
        metavar="TIME",
    )


class DescribeOptions(
    DataOptions,
    TieOptions,
    HorizonOptions,
    CurveOptions,
    PlanOptions,
    title="curves and comparisons",
):
    by: ColumnOption = ColumnOption("a curve for each category of this column")

    def _validate(self) -> None:
        self.validate_unset(
            "frailty", reason="has no model in `describe`. Use `fit`, or --strata.", in_plan=False
        )


class MarkerOptions(Options, title="joint model"):
    markers: ColumnListOption = ColumnListOption(
        "time-varying markers; each is regressed on those after it"
    )
    visit: ColumnOption = ColumnOption("when a row's markers were measured, in the unit of --time")
    marker_file: Option[Any, Any] = Option(
        "the long table, if the data have one row for each patient", metavar="FILE"
    )
    visit_window: NumberOption[float | None] = NumberOption(
        "rows of different markers this close are one visit; by default 5% of the usual gap",
        minimum=0,
        metavar="TIME",
    )


class FitOptions(DataOptions, SamplingOptions, CurveOptions, MarkerOptions, title="model"):
    model: ChoiceOption[Literal[Model, "joint"]] = ChoiceOption(  # type: ignore[assignment]
        "the likelihood", default="cox"
    )
    prior: PriorOption = PriorOption("on the arm's log hazard ratio", default="normal(0, 1)")
    standardize: BooleanOption = BooleanOption("report covariates per SD, not per unit")
    ess: IntegerOption[int] = IntegerOption(
        "the least effective draws of each parameter", default=2000, minimum=400, maximum=100_000
    )
    at: ProfilesOption = ProfilesOption(
        "a survival curve for these values, with other numbers at their means; may be repeated"
    )

    def _validate(self) -> None:
        if not self.is_set("arm"):
            self.validate_unset(
                "prior", reason="is for --arm. The covariates' prior is --covariate-prior."
            )
        if self.model != "joint":
            self.validate_unset(*MarkerOptions.declared, reason="needs `--model joint`.")
            return
        if not self.markers or self.visit is None:
            raise InputError("The joint model needs --markers, and --visit for their times.")
        self.validate_unset(
            "frailty", reason="has no place in the joint model. Use --strata for centres."
        )
        if self.sampler == "builtin":
            raise InputError("The joint model is sampled by Stan only. Leave out --sampler.")
