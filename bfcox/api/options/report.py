"""The options of `report`."""

from pathlib import Path

from bfcox.api.options.data import ColumnListOption
from bfcox.api.options.models import HorizonOptions
from bfcox.api.options.option_types import BooleanOption, OutputOption, TextOption
from bfcox.api.options.sensitivity import GridOptions, RobustnessOptions


class ReportOptions(RobustnessOptions, HorizonOptions, title="the page"):
    output: OutputOption[Path | None] = OutputOption(
        "the web page to write, which prints to PDF; in the shell, by default bfcox-report.html",
        suffixes=(".html", ".htm"),
    )
    open: BooleanOption = BooleanOption(
        "the report for the open session: it pools all patients, and unblinds nobody", in_plan=False
    )
    baseline: ColumnListOption = ColumnListOption(
        "columns for the baseline table, besides strata and covariates"
    )
    title: TextOption[str | None] = TextOption("the heading of the page")

    covers_all_comparisons = True

    def _validate(self) -> None:
        if self.open:
            by_arm = [*GridOptions.declared, *HorizonOptions.declared]
            self.validate_unset(*by_arm, reason="has no use in the open report.", in_plan=False)
        self.validate_plan_only(
            "output", "title", "open", "baseline", "horizon", *GridOptions.declared
        )
