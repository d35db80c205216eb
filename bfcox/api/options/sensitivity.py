"""The options of `sensitivity`."""

from bfcox.api.options.analysis import PatientsOrPublishedOptions
from bfcox.api.options.data import ColumnListOption, ConditionsOption
from bfcox.api.options.declare import Options
from bfcox.api.options.monitoring import TrialOptions
from bfcox.api.options.option_types import (
    BooleanOption,
    IntegerOption,
    NumberListOption,
    NumberOption,
    TextListOption,
)
from bfcox.api.options.priors import HeterogeneityPriorOption
from bfcox.base.errors import InputError
from bfcox.base.values import HR_BOUNDS, match_choice, parse_list

_FAMILIES = ("normal", "t", "cauchy")


class FamilyListOption(TextListOption):
    type_description, metavar = ", ".join(_FAMILIES), "NAMES"

    def parse(self, value: object) -> tuple[str, ...]:
        return tuple(match_choice(self.name, name, _FAMILIES) for name in parse_list(value))


class CensoringOptions(Options, title="patients lost to follow-up"):
    censoring: BooleanOption = BooleanOption(
        "find the hazard of the lost patients at which the conclusion tips; with --cutoff alone,"
        " the lost are all who were censored before it"
    )
    lost: ConditionsOption = ConditionsOption(
        "the censored rows that were lost to follow-up; may be repeated"
    )
    lost_after: NumberOption[float | None] = NumberOption(
        "with --enrolled: a patient unseen for this long is lost", minimum=0, metavar="TIME"
    )
    planned_follow_up: NumberOption[float | None] = NumberOption(
        "everyone was to be followed this long, so a patient censored earlier is lost",
        above=0,
        metavar="TIME",
    )
    imputations: IntegerOption[int] = IntegerOption(
        "of the lost patients' follow-up", default=100, minimum=20, maximum=10_000
    )

    @property
    def analyses_censoring(self) -> bool:
        """Whether to run the censoring analysis.

        A plan's `lost_after` alone does not enable it, since predictions use that option too.
        """
        if self.is_set("censoring"):
            return self.censoring
        return self.is_set("lost", "planned_follow_up") or self.is_set_by_caller("lost_after")

    def _validate(self) -> None:
        if not self.analyses_censoring:
            unused = ("imputations", "lost", "planned_follow_up", "lost_after")
            self.validate_unset(*unused, reason="has no use without --censoring.", in_plan=False)
        elif self.lost:
            self.validate_unset("lost_after", reason="has no use beside --lost.", in_plan=False)
        elif not self.is_set("enrolled"):
            self.validate_unset("lost_after", reason="needs --enrolled.", in_plan=False)


class SubgroupOptions(Options, title="subgroups"):
    subgroups: ColumnListOption = ColumnListOption(
        "weigh the evidence within each level of these columns"
    )
    heterogeneity: HeterogeneityPriorOption = HeterogeneityPriorOption(
        "on the SD of the log hazard ratio between levels", default="half-normal(0, 0.5)"
    )

    def _validate(self) -> None:
        if not self.subgroups:
            self.validate_unset("heterogeneity", reason="has no use without --subgroups.")


class GridOptions(CensoringOptions, SubgroupOptions, title="priors to compare"):
    """The options that `sensitivity` and `report` vary."""

    widths: NumberListOption = NumberListOption(
        "scales on the log hazard ratio, by default 25 from 0.05 to 3", above=0, metavar="SCALES"
    )
    centres: NumberListOption = NumberListOption(
        "centres as hazard ratios, by default 13 from 0.5 to 2", metavar="HRS", **HR_BOUNDS
    )
    families: FamilyListOption = FamilyListOption(
        "the families of prior", default=",".join(_FAMILIES)
    )


class RobustnessOptions(TrialOptions, GridOptions):
    """The options of a trial and of its sensitivity analyses."""


class SensitivityOptions(PatientsOrPublishedOptions, RobustnessOptions, title="looks"):
    across_looks: BooleanOption = BooleanOption(
        "also follow each prior over the looks", in_plan=False
    )

    @property
    def analyses_looks(self) -> bool:
        return self.across_looks or self.has_look_schedule

    def _validate(self) -> None:
        self.validate_plan_only("across_looks", *GridOptions.declared)
        if not self.has_patient_data and (self.data is not None or self.analyses_looks or self.log):
            raise InputError("Give a file with --time, --event and --arm, or one --hr with --ci.")
        if not self.has_patient_data:
            unused = (*CensoringOptions.declared, *SubgroupOptions.declared)
            self.validate_unset(*unused, reason="needs patient data.")
        if not self.analyses_looks:
            reason = "has no use without --across-looks."
            self.validate_unset("min_events", reason=reason, in_plan=False)
            if not self.is_set("alpha", "futility", "fractions"):  # these use max_events
                self.validate_unset("max_events", reason=reason, in_plan=False)
