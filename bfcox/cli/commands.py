"""The table of subcommands: each has a function and an options class."""

from dataclasses import dataclass
from importlib import import_module
from typing import Any

import bfcox
from bfcox.api.options.declare import Option, Options
from bfcox.api.options.shell import ShellOptions


@dataclass(frozen=True)
class Command:
    """A subcommand, whose modules are imported on first use.

    `options_path` is "module.Class" under `bfcox.api.options`. `function_path` is a name in
    `bfcox`, or "module.function" under it. `outputs` lists which of --plot and --table apply, and
    `plot_kinds` the values of --plot-kind.
    """

    summary: str
    options_path: str
    function_path: str
    outputs: tuple[str, ...] = ("plot", "table")
    plot_kinds: tuple[str, ...] = ()

    @property
    def options_class(self) -> type[Options]:
        module, name = self.options_path.split(".")
        options_class: type[Options] = getattr(import_module(f"bfcox.api.options.{module}"), name)
        return options_class

    @property
    def declared(self) -> dict[str, Option[Any, Any]]:
        """The function's options, followed by the applicable `ShellOptions`."""
        shell_names = [*self.outputs, "plot_kind"] if self.plot_kinds else self.outputs
        return self.options_class.declared | {
            name: ShellOptions.declared[name] for name in [*shell_names, "json"]
        }

    def run(self, options: Options) -> Any:
        module, _, name = self.function_path.rpartition(".")
        if module:
            return getattr(import_module(f"bfcox.{module}"), name)(options)
        return getattr(bfcox, name).__wrapped__(options)


COMMANDS = {
    "demo": Command(
        "run the whole job on the shipped data, and save the plots",
        "shell.DemoOptions",
        "cli.demo.run_demo",
        outputs=(),
    ),
    "test": Command(
        "the Bayes factor of a trial, of a published result, or of a table of them",
        "analysis.BayesFactorOptions",
        "bayes_factor",
        plot_kinds=("posterior", "periods", "evidence", "forest"),
    ),
    "monitor": Command(
        "the Bayes factor at each look, and when to stop",
        "monitoring.MonitorOptions",
        "monitor",
        plot_kinds=("date", "events", "patients"),
    ),
    "sensitivity": Command(
        "how a conclusion depends on the prior, subgroups and censoring",
        "sensitivity.SensitivityOptions",
        "sensitivity",
        plot_kinds=("priors", "looks", "shapes", "subgroups", "censoring"),
    ),
    "design": Command(
        "plan a monitored trial: boundaries, events, patients, error rates",
        "design.DesignOptions",
        "design",
        plot_kinds=("stopping", "boundaries", "power"),
    ),
    "report": Command(
        "one HTML page for a monitoring board",
        "report.ReportOptions",
        "report",
        outputs=(),
    ),
    "describe": Command(
        "Kaplan-Meier curves, log-rank test and the ordinary Cox model",
        "models.DescribeOptions",
        "describe",
        plot_kinds=("survival", "hazards", "forest"),
    ),
    "fit": Command(
        "a Bayesian Cox, Weibull, gamma-process or joint model",
        "models.FitOptions",
        "fit",
        plot_kinds=("forest", "survival", "risk-groups"),
    ),
    "meta": Command(
        "pool several trials, and make a prior for the next one",
        "meta.MetaOptions",
        "meta",
        plot_kinds=("forest", "years", "prior"),
    ),
    "fetch": Command(
        "download abstracts from Europe PMC, PubMed or Scopus",
        "literature.FetchOptions",
        "fetch",
        outputs=(),
    ),
    "mine": Command(
        "extract hazard ratios from abstracts",
        "literature.MineOptions",
        "mine",
        outputs=(),
    ),
    "elicit": Command(
        "pool mined hazard ratios into priors",
        "literature.ElicitOptions",
        "elicit",
    ),
    "priors": Command(
        "list the named priors, or describe a prior",
        "priors.DescribePriorOptions",
        "cli.priors.run_priors",
        outputs=("plot",),
    ),
    "setup-stan": Command(
        "install Stan ahead of its first use",
        "runtime.SetupStanOptions",
        "setup_stan",
        outputs=(),
    ),
}
