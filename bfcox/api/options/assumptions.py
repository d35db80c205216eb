"""The options that describe a trial to be simulated."""

import math
from collections.abc import Sequence
from typing import Any

from bfcox.api.options.declare import Option
from bfcox.api.options.option_types import IntegerOption, NumberListOption, NumberOption
from bfcox.api.options.priors import PriorListOption
from bfcox.api.options.stopping import AllocationOptions
from bfcox.base.errors import InputError
from bfcox.base.values import HR_BOUNDS, parse_numbers
from bfcox.planning.spec import MAX_PATIENTS

MAX_SCENARIOS, MAX_STRATA = 200, 100


class DropoutRateOption(Option[str | int | Sequence[float], float]):
    """Parses (fraction, time) into the exponential drop-out rate -log(1 - fraction) / time."""

    type_description, metavar = "two numbers", "SHARE,TIME"

    def parse(self, value: Any) -> float:
        if str(value) == "0":
            return 0.0
        fraction, duration = parse_numbers(self.name, value, 2)
        if not (0 <= fraction < 1 and duration > 0):
            raise InputError("--dropout takes a share and a time, as in 0.1,12.")
        return -math.log1p(-fraction) / duration


class AssumptionOptions(AllocationOptions, title="the trial, with all times in one unit"):
    n: IntegerOption[int | None] = IntegerOption("patients in all", minimum=2, maximum=MAX_PATIENTS)
    accrual: NumberOption[float] = NumberOption(
        "length of the enrolment", default=0, minimum=0, below=1e9, metavar="TIME"
    )
    accrual_rates: NumberListOption = NumberListOption(
        "patients enrolled per unit of time, by period; relative if --n and --accrual are given",
        above=1e-9,
        below=1e9,
        metavar="RATES",
    )
    accrual_breaks: NumberListOption = NumberListOption(
        "the times at which --accrual-rates change", above=0, increasing=True, metavar="TIMES"
    )
    median: NumberOption[float | None] = NumberOption(
        "median time to the event in the control arm", above=1e-9, below=1e9, metavar="TIME"
    )
    hazards: NumberListOption = NumberListOption(
        "instead of --median: piecewise control hazards", above=1e-9, below=1e9, metavar="RATES"
    )
    breaks: NumberListOption = NumberListOption(
        "the times at which --hazards change", above=0, increasing=True, metavar="TIMES"
    )
    dropout: DropoutRateOption = DropoutRateOption(
        "this share drops out within this time", default=0
    )
    delay: NumberOption[float] = NumberOption(
        "the treatment has no effect before this time",
        default=0,
        minimum=0,
        below=1e9,
        metavar="TIME",
    )
    effect_shares: NumberListOption = NumberListOption(
        "instead of --delay: the share of the log hazard ratio that acts in each period",
        above=-10,
        below=10,
        metavar="SHARES",
    )
    effect_breaks: NumberListOption = NumberListOption(
        "the times at which --effect-shares change", above=0, increasing=True, metavar="TIMES"
    )
    stratum_hrs: NumberListOption = NumberListOption(
        "simulate strata, whose hazards are these multiples of the control hazard",
        max_count=MAX_STRATA,
        above=1e-3,
        below=1e3,
        metavar="HRS",
    )
    stratum_shares: NumberListOption = NumberListOption(
        "the relative sizes of those strata; equal by default",
        max_count=MAX_STRATA,
        above=0,
        below=1e9,
        metavar="SHARES",
    )
    covariate_hr: NumberOption[float | None] = NumberOption(
        "simulate and adjust for a Normal covariate with this hazard ratio per SD",
        above=0.1,
        below=10,
        metavar="HR",
    )
    hr: NumberListOption = NumberListOption(
        "true hazard ratios, one scenario each", max_count=MAX_SCENARIOS, metavar="HRS", **HR_BOUNDS
    )
    design_prior: PriorListOption = PriorListOption(
        "a scenario that draws the log hazard ratio from this prior"
    )
    lost_after: NumberOption[float | None] = NumberOption(
        "with interim data: a patient unseen for this long is lost", above=0, metavar="TIME"
    )
