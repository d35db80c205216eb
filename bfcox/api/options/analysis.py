"""The options of a Bayes factor: hypotheses, model, method, and published results."""

from typing import Literal

from bfcox.api.options.data import DataOptions, RawListOption, RawValueOption, ReadingOptions
from bfcox.api.options.declare import Argument, Options
from bfcox.api.options.option_types import ChoiceOption, NumberListOption, NumberOption, SeedOption
from bfcox.api.options.plans import PlanOptions
from bfcox.api.options.priors import ComponentPriorOption, PriorListOption, ScalePriorOption
from bfcox.base.errors import InputError
from bfcox.base.files import PathLike
from bfcox.base.values import HR_BOUNDS, format_flag, parse_level

MAX_CHANGES = 12
Model = Literal["cox", "weibull", "gamma-process"]


class HypothesisOptions(Options, title="prior and hypotheses"):
    prior: PriorListOption = PriorListOption(
        "on the log hazard ratio: a formula, a name or a file", default="normal(0, 1)"
    )
    alternative: ChoiceOption[Literal["two-sided", "less", "greater"]] = ChoiceOption(
        "the side of H0 on which H1 lies: 'less' is a lower hazard ratio", default="two-sided"
    )
    null: NumberOption[float] = NumberOption(
        "H0 is this hazard ratio", default=1, metavar="HR", **HR_BOUNDS
    )
    null_interval: NumberListOption = NumberListOption(
        "H0 is L <= HR <= U", count=2, metavar="L,U", **HR_BOUNDS
    )
    noninferiority: NumberOption[float | None] = NumberOption(
        "H0 is a hazard ratio at or beyond this margin", metavar="M", **HR_BOUNDS
    )
    equivalence: NumberListOption = NumberListOption(
        "H1 is L < HR < U", count=2, metavar="L,U", **HR_BOUNDS
    )

    def _validate(self) -> None:
        null_options = ("null", "null_interval", "noninferiority", "equivalence")
        if len(flags := [format_flag(name) for name in null_options if self.is_set(name)]) > 1:
            raise InputError(f"Give only one of {' and '.join(flags)}.")


class ProbabilityOptions(Options, title="probabilities"):
    below: NumberListOption = NumberListOption(
        "report P(HR < x) for each of these", default=1, max_count=100, metavar="HRS", **HR_BOUNDS
    )
    prior_odds: NumberOption[float] = NumberOption(
        "of H1 to H0, for the probability of H1", default=1, above=0, metavar="ODDS"
    )


class LevelOptions(Options, title="probabilities"):
    level: RawValueOption = RawValueOption(
        "of the intervals, by default 95, or for repeated ones the level that matches --alpha; for"
        " a published result, that of the interval given",
        metavar="PERCENT",
    )


class TieOptions(Options, title="model"):
    ties: ChoiceOption[Literal["efron", "breslow"]] = ChoiceOption(
        "how the Cox model counts tied times", default="efron"
    )


class SamplingOptions(TieOptions, title="model"):
    model: ChoiceOption[Model] = ChoiceOption("the likelihood", default="cox")
    covariate_prior: ComponentPriorOption = ComponentPriorOption(
        "on each covariate's log hazard ratio per SD", default="normal(0, 1)"
    )
    frailty_prior: ScalePriorOption = ScalePriorOption(
        "half-normal(0, s), half-t(0, s, df) or half-cauchy(0, s) on the frailty SD, or"
        " gamma(shape, rate) on its precision",
        default="half-normal(0, 1)",
    )
    baseline_confidence: NumberOption[float] = NumberOption(
        "gamma process: the weight of its guess, in patients at risk",
        default=0.001,
        above=0,
        below=1e12,
    )
    baseline_rate: NumberOption[float | None] = NumberOption(
        "gamma process: the guessed hazard per unit of time, by default events over follow-up",
        above=0,
        below=1e12,
    )
    sampler: ChoiceOption[Literal["auto", "builtin", "stan"]] = ChoiceOption(
        "'auto' uses the built-in sampler, and Stan if its diagnostics fail", default="auto"
    )
    seed: SeedOption = SeedOption("fixes whatever is random", default=0)

    def _validate(self) -> None:
        if self.model not in ("gamma-process", "joint"):
            reason = "applies to `--model gamma-process` only."
            self.validate_unset("baseline_confidence", "baseline_rate", reason=reason)
        elif self.ties == "efron":
            reason = f"cannot be efron: `--model {self.model}` counts tied events as Breslow does."
            self.validate_unset("ties", reason=reason)
        if self.model == "weibull":
            self.validate_unset(
                "ties", reason="has no use in the Weibull model, which needs no ranks."
            )
        if isinstance(self, DataOptions):
            if not self.is_set("covariates", "categorical", "markers"):
                self.validate_unset("covariate_prior", reason="has no use without --covariates.")
            if not self.is_set("frailty"):
                self.validate_unset("frailty_prior", reason="has no use without --frailty.")


class ShapeOptions(Options, title="an effect that changes"):
    shape: ChoiceOption[Literal["constant", "delayed", "waning", "averaged"]] = ChoiceOption(
        "when the effect acts under H1: throughout, only after a change point, only up to one, or"
        " any of these",
        default="constant",
    )
    changes: NumberListOption = NumberListOption(
        "the change points, in the units of follow-up; the HR is given for each period",
        max_count=MAX_CHANGES,
        increasing=True,
        above=0,
        metavar="T[,T]",
    )

    def _validate(self) -> None:
        if self.shape == "constant":
            return
        if not self.changes:
            raise InputError(
                f"`--shape {self.shape}` needs --changes: the times of follow-up at which the"
                " effect may change, fixed before the data are seen."
            )
        if isinstance(self, SamplingOptions) and self.model != "cox":
            raise InputError(f"`--shape {self.shape}` is for the Cox model, not {self.model}.")
        if isinstance(self, HypothesisOptions) and (
            self.null != 1 or self.is_set("null_interval", "noninferiority", "equivalence")
        ):
            raise InputError(
                f"With `--shape {self.shape}`, H0 is HR = 1 throughout. Leave out --null,"
                " --null-interval, --noninferiority and --equivalence."
            )


class AnalysisOptions(
    DataOptions, HypothesisOptions, ShapeOptions, ProbabilityOptions, LevelOptions, SamplingOptions
):
    method: ChoiceOption[Literal["auto", "quadrature", "bridge"]] = ChoiceOption(
        "'auto' is exact where it can be; 'bridge' samples every Bayes factor", default="auto"
    )

    @property
    def has_nuisance(self) -> bool:
        """Whether the model has parameters besides the log hazard ratio."""
        adjusted = self.covariates or self.categorical or self.frailty is not None
        return bool(adjusted) or self.model != "cox"

    @property
    def interval_level(self) -> float:
        """The level of the result's intervals, as a fraction."""
        return parse_level(self.level)

    def _validate(self) -> None:
        if self.method == "quadrature" and self.has_nuisance:
            raise InputError(
                "`--method quadrature` is for the Cox model without covariates or frailty."
                " Use `--method bridge`, or leave it out."
            )
        if self.sampler == "stan" and self.method != "bridge" and not self.has_nuisance:
            reason = "has no use in an exact Bayes factor. To sample it, add `--method bridge`."
            self.validate_unset("sampler", reason=reason)

    def validate_single_prior(self) -> None:
        if len(self.prior) > 1:
            raise InputError("Give one prior here. `monitor` and `sensitivity` take several.")


class PublishedOptions(Options, title="a published result, instead of patients"):
    """Numbers, preferably strings that keep their printed digits; with a table, column names."""

    hr: RawValueOption = RawValueOption(
        "the hazard ratio, with its printed digits", metavar="HR", in_plan=False
    )
    ci: RawListOption = RawListOption("its confidence interval", metavar="L,U", in_plan=False)
    events: RawListOption = RawListOption(
        "the events in each arm, for a closer result", metavar="CONTROL,TREATED", in_plan=False
    )


class PatientsOrPublishedOptions(AnalysisOptions, PublishedOptions):
    @property
    def interval_level(self) -> float:
        return parse_level(self.level if self.has_patient_data else None)

    def _validate(self) -> None:
        published = self.list_set_options(PublishedOptions)
        if self.has_patient_data and published:
            raise InputError(
                f"{format_flag(self.patient_options[0])} is for patient data and"
                f" {format_flag(published[0])} for a published result. Give one kind."
            )
        if self.has_patient_data:
            return
        if not published and self.data is None:
            raise InputError(
                "Give a file of patient data, or a published result with --hr and --ci."
            )
        if self.model != "cox" or self.method == "bridge":
            raise InputError("Bridge sampling, and any model but Cox, need patient data.")
        self.validate_unset("ties", *ShapeOptions.declared, reason="needs patient data.")
        if self.data is None:
            self.validate_unset(*ReadingOptions.declared, reason="has no use without a file.")


class BayesFactorOptions(PatientsOrPublishedOptions, PlanOptions):
    def _validate(self) -> None:
        if self.is_set_by_caller("prior"):  # of a plan's priors, the first decides
            self.validate_single_prior()
        if self.data is not None and not self.has_patient_data:
            self.validate_unset(
                *ProbabilityOptions.declared, reason="has no use for a table of results."
            )


class ResultTableOptions(PublishedOptions, LevelOptions, HypothesisOptions, ReadingOptions):
    """Those options of a Bayes factor that a table of published results takes."""

    data: Argument[PathLike, PathLike] = Argument("the table", kw_only=False)
