"""The options of `meta`."""

from pathlib import Path
from typing import Any

from bfcox.api.options.analysis import PatientsOrPublishedOptions
from bfcox.api.options.data import ColumnOption
from bfcox.api.options.declare import Argument, Options
from bfcox.api.options.option_types import NumberOption, OutputOption
from bfcox.api.options.priors import HeterogeneityPriorOption
from bfcox.base.errors import InputError
from bfcox.base.values import format_flag


class MetaAnalysisOptions(Options, title="meta-analysis"):
    trial: ColumnOption = ColumnOption(
        "each row's trial; for published results by default a column called id, trial or study"
    )
    year: ColumnOption = ColumnOption(
        "each trial's year, for the evidence as it grew; for published results by default 'year'"
    )
    heterogeneity: HeterogeneityPriorOption = HeterogeneityPriorOption(
        "half-normal(0, s), half-t(0, s, df) or half-cauchy(0, s) on the SD of the log hazard"
        " ratio between trials",
        default="half-normal(0, 0.5)",
    )
    robust: NumberOption[float] = NumberOption(
        "the weight of normal(0, 1) in the prior for a new trial",
        default=0.2,
        minimum=0,
        below=1,
        metavar="WEIGHT",
    )
    output: OutputOption[Path | None] = OutputOption(
        "save the prior for a new trial as a prior file"
    )


class MetaOptions(
    MetaAnalysisOptions, PatientsOrPublishedOptions, omit=("method", "sampler", "shape", "changes")
):
    data: Argument[Any, Any] = Argument(
        "published results, with the columns hr, lower and upper, or log_hr and se; or the patients"
        " of several trials",
        default=None,
        kw_only=False,
        in_plan=False,
    )

    def _expand(self, raw_values: dict[str, Any]) -> dict[str, Any]:
        if raw_values.get("data") is None:
            raise InputError("Give a table of published results, or of the patients of all trials.")
        return super()._expand(raw_values)

    def _validate(self) -> None:
        self.validate_single_prior()
        if self.has_patient_data and not self.is_set("time", "end"):
            option = self.patient_options[0]
            raise InputError(
                f"{format_flag(option)} is for patient data, which also need --time or --end. To"
                " leave out a published result, give a reason in a column called 'excluded'."
            )
        if self.has_patient_data and self.trial is None:
            raise InputError("Name the column that holds each patient's trial with --trial.")
