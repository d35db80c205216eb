"""The options that only the command line has. In Python these are methods of the result."""

from pathlib import Path

from bfcox.api.options.declare import Options
from bfcox.api.options.option_types import BooleanOption, FileOption, OutputOption, TextOption


class ShellOptions(Options, title="output"):
    plot: OutputOption[Path | None] = OutputOption(
        "save a plot as PNG, SVG, PDF or JPEG", suffixes=(".png", ".svg", ".pdf", ".jpg", ".jpeg")
    )
    plot_kind: TextOption[str | None] = TextOption("which plot", metavar="KIND")
    table: OutputOption[Path | None] = OutputOption("save the result's table as CSV")
    json: BooleanOption = BooleanOption("print one JSON object instead of words")

    def _validate(self) -> None:
        if not self.plot:
            self.validate_unset("plot_kind", reason="has no use without --plot.")


class DemoOptions(Options):
    folder: FileOption[Path] = FileOption("where to save", default="bfcox-demo", metavar="DIR")
