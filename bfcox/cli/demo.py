"""`bfcox demo`: from abstracts to a prior to a monitored trial, on the shipped data."""

import shutil
from dataclasses import dataclass
from typing import Any

import bfcox
from bfcox.api.options.shell import DemoOptions
from bfcox.base.files import shipped, write_atomically
from bfcox.base.formats import format_table
from bfcox.base.results import Result
lazy from bfcox.data.examples import get_example_path
lazy from bfcox.reporting.plots.figures import save_plot

_SENTENCES = (  # made up
    "Relapse was rarer with the new drug (hazard ratio, 0.61; 95% CI, 0.42 to 0.88; P = 0.008).",
    "In a Cox model, smoking predicted death (adjusted HR 1·44 [95% CI 1·12–1·85]).",
    "Resting heart rate (HR) fell from 74 to 68 beats a minute (95% CI 66-70).",
)


@dataclass(frozen=True, repr=False)
class DemoResult(Result):
    extracted: list[list[Any]]
    elicitation: Any
    monitoring: Result
    files: list[str]

    json_keys = "extracted elicitation monitoring files"

    def __str__(self) -> str:
        extraction_lines = [
            f"{sentence}\n    -> "
            + (
                ", ".join(
                    f"HR {triple.hr} ({triple.lower} to {triple.upper})" for triple in triples
                )
                or "no hazard ratio"
            )
            for sentence, triples in zip(_SENTENCES, self.extracted, strict=True)
        ]
        prior_rows = [
            [prior.name, prior.studies, f"{prior.sd:.3f}"] for prior in self.elicitation.priors
        ]
        return "\n\n".join(
            [
                "1. Extract hazard ratios from text (these sentences are made up)",
                "\n".join(extraction_lines),
                "2. Pool the shipped estimates, mined from real abstracts, into priors",
                format_table(["prior", "studies", "SD of log HR"], prior_rows),
                "3. Monitor a real trial with the first: interferon gamma in chronic granulomatous"
                " disease",
                str(self.monitoring),
                "Saved: " + ", ".join(self.files),
            ]
        )


def run_demo(options: DemoOptions) -> Result:
    output_directory = options.folder
    elicitation = bfcox.elicit(
        shipped("corpus") / "estimates.csv", output=output_directory / "prior.json", bootstrap=0
    )
    monitoring = bfcox.monitor(
        get_example_path("cgd"),
        enrolled="enrolled",
        end="ended",
        event="infection",
        arm="arm",
        control="placebo",
        alternative="less",
        prior=output_directory / "prior.json",
    )
    plots = {
        "priors.png": elicitation,
        "monitor.png": monitoring,
        "posterior.png": monitoring.analysis,
    }
    for name, result in plots.items():
        save_plot(result, output_directory / name)
    for name, source in (
        ("cgd.csv", get_example_path("cgd")),
        ("estimates.csv", shipped("corpus") / "estimates.csv"),
    ):
        with write_atomically(output_directory / name) as temporary_path:
            shutil.copyfile(source, temporary_path)
    files = [
        str(output_directory / name) for name in (*plots, "prior.json", "cgd.csv", "estimates.csv")
    ]
    return DemoResult(
        [bfcox.extract(sentence) for sentence in _SENTENCES], elicitation, monitoring, files
    )
