"""Options that name priors, and those of `describe_prior`."""

from pathlib import Path
from typing import Any

from bfcox.api.options.declare import Argument, Option, Options
from bfcox.api.options.option_types import OutputOption
from bfcox.base.errors import InputError
from bfcox.base.values import format_flag
lazy from bfcox.priors.distributions import Component, Prior  # noqa: F401
lazy from bfcox.priors.nuisance import (  # noqa: F401
    FrailtyPrior,
    HalfPrior,
    parse_frailty_prior,
    parse_heterogeneity_prior,
)
lazy from bfcox.priors.spec import parse_prior_list, prior


class PriorOption(Option[Any, "Prior"]):
    """Any value that `bfcox.prior` accepts."""

    type_description, metavar = "prior", "SPEC"

    def parse(self, value: Any) -> Any:
        return prior(value)


class PriorListOption(Option[Any, tuple["Prior", ...]]):
    type_description, metavar = "priors", "SPEC"

    def parse(self, value: Any) -> Any:
        return tuple(parse_prior_list(value))

    def get_default(self) -> Any:
        return super().get_default() or ()

    def merge_repeated(self, texts: list[str]) -> Any:
        return texts


class ComponentPriorOption(Option[Any, "Component"]):
    type_description, metavar = "prior", "SPEC"

    def parse(self, value: Any) -> Any:
        (_, component), *others = prior(value).components
        if others:
            raise InputError(
                f"{format_flag(self.name)} must be one normal, t or Cauchy prior, not a mixture."
            )
        return component


class ScalePriorOption(Option[str, "FrailtyPrior"]):
    """A prior on a standard deviation."""

    type_description, metavar = "prior on an SD", "SPEC"

    def parse(self, value: Any) -> Any:
        return parse_frailty_prior(self.name, value)


class HeterogeneityPriorOption(Option[str, "HalfPrior"]):
    """A prior on the SD of log hazard ratios between trials or subgroups."""

    type_description, metavar = "prior on an SD", "SPEC"

    def parse(self, value: Any) -> Any:
        return parse_heterogeneity_prior(self.name, value)


class DescribePriorOptions(Options):
    spec: Argument[Any, Any] = Argument(
        "a formula, an expert's words, a name or a prior file",
        metavar="SPEC",
        default=None,
        kw_only=False,
    )
    output: OutputOption[Path | None] = OutputOption("save the prior as a prior file")
