"""The specification of a stopping rule, independent of the observed looks."""

import math
from dataclasses import dataclass, field

from bfcox.base.errors import InputError
from bfcox.base.formats import format_count
from bfcox.base.presentation import Presentable
from bfcox.evidence.hypotheses import Hypotheses
from bfcox.sequential.scale import ZScale
from bfcox.sequential.spending_family import Spending


@dataclass(frozen=True)
class StoppingRuleSpec(Presentable):
    """Stop for H1 once BF10 >= `upper`, or for H0 once BF10 <= `lower`, from `min_events` on.

    Each threshold is a scalar, or a tuple with one value per look. An infinite `upper`, or a
    `lower` of 0, is never crossed. `planned` holds the event counts of the looks, and the trial
    ends at `max_events`.

    With `alpha`, the upper thresholds are solved by `spending`, at `formula_alpha` instead if
    simulation has corrected the analytic error rate. With `futility`, the lower thresholds spend 1
    - `power` at `futility_hr`, by default the hazard ratio that has that power.
    `solved_futility_hr` is the hazard ratio used. Looks on dates have `planned` counts, which are
    expected values, and no `max_events`.

    `stated_alpha` is the alpha of a plan that also has `upper`: those thresholds are raised where
    they would spend more. With `needs_e_value`, the e-value too must reach `upper`. `is_sealed`
    marks the rule of a trial that began before those two safeguards, and keeps its thresholds.
    `has_formula` is false under an effect shape, where no Normal formula gives the error rates.
    """

    upper: float | tuple[float, ...] = 20.0
    lower: float | tuple[float, ...] = 0.05
    min_events: int = 0
    max_events: float | None = None
    planned: tuple[float, ...] = ()
    alpha: float | None = None
    formula_alpha: float | None = None
    spending: Spending | None = None
    futility: Spending | None = None
    power: float | None = None
    futility_hr: float | None = None
    solved_futility_hr: float | None = None
    binding: bool = False
    harm: float | None = None
    scale: ZScale | None = field(default=None, repr=False)
    stated_alpha: float | None = None
    needs_e_value: bool = False
    is_sealed: bool = False
    has_formula: bool = True

    text_module = "stopping_rule"

    @property
    def z_scale(self) -> ZScale:
        if self.scale is None:
            raise ValueError("A rule needs its `scale` to turn thresholds into z.")
        return self.scale

    @property
    def upper_scale(self) -> ZScale:
        """The scale of the statistic that must reach `upper`."""
        return self.z_scale.with_e_value if self.needs_e_value else self.z_scale

    @property
    def target_events(self) -> float | None:
        """The event count at which all alpha is spent."""
        return self.max_events or (self.planned[-1] if self.planned else None)

    @property
    def nominal_alpha(self) -> float | None:
        """The type I error that the upper thresholds are to hold, if the rule states one."""
        return self.alpha or self.stated_alpha

    @property
    def has_alpha_spending(self) -> bool:
        """Whether the upper thresholds are solved look by look, by a spending function."""
        return bool(self.alpha and self.spending and not self.spending.is_constant)

    @property
    def has_error_spending(self) -> bool:
        """Whether any threshold is solved from an error rate."""
        return bool(self.alpha or self.futility)

    @property
    def is_constant(self) -> bool:
        """Whether the thresholds are fixed by the user and the same at every look."""
        return not (
            self.has_error_spending
            or self.stated_alpha
            or isinstance(self.upper, tuple)
            or isinstance(self.lower, tuple)
        )

    @property
    def harm_hypotheses(self) -> Hypotheses | None:
        return None if self.harm is None else build_harm_hypotheses(self.z_scale.hypotheses)

    def is_final_count(self, events: float) -> bool:
        return bool(self.max_events and events >= self.max_events)

    def check_thresholds(self, look_count: int) -> None:
        for name, thresholds in (("--upper", self.upper), ("--lower", self.lower)):
            if isinstance(thresholds, tuple) and len(thresholds) != look_count:
                raise InputError(
                    f"{name} has {format_count(len(thresholds), 'threshold')} for"
                    f" {format_count(look_count, 'look')}. Give one for each look, or one for all."
                )


def build_harm_hypotheses(tested: Hypotheses) -> Hypotheses:
    """Return the hypotheses of the test for harm.

    Its H1 is the side opposite to benefit. Its H0 is that of `tested` or, with a margin, the H1 of
    `tested`.
    """
    if tested.harm:
        return tested.harm
    if tested.is_two_sided:
        return Hypotheses(tested.h0, ((tested.h0[0][1], math.inf),))
    return Hypotheses(tested.h1, tested.h0[-1:])


def make_crossing_error(look: int, lower: float, upper: float) -> InputError:
    return InputError(
        f"The boundaries cross at look {look}: the lower threshold {lower:.4g} is above the upper,"
        f" {upper:.4g}. Give a smaller --lower, or `--lower none`."
    )
