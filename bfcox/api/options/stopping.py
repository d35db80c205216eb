"""The options of the looks and of the stopping rule."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal

lazy import numpy as np

from bfcox.api.options.declare import Option, Options
from bfcox.api.options.option_types import (
    INFINITY,
    BooleanOption,
    ChoiceOption,
    IntegerOption,
    ListOption,
    NumberListOption,
    NumberOption,
    validate_increasing,
)
from bfcox.base.errors import InputError
from bfcox.base.values import HR_BOUNDS, format_flag, parse_integer, parse_list, parse_number
from bfcox.sequential.spending_family import PARAMETERLESS_FAMILIES, Spending
lazy from bfcox.io.dates import is_date
lazy from bfcox.sequential.spec import make_crossing_error

_COMMA_IN_NUMBER = re.compile(r"\d,0\d|^0,\d+$")


@dataclass(frozen=True)
class RequestedLooks:
    counts: tuple[int, ...] = ()  # of events
    dates: tuple[Any, ...] = ()  # unparsed: their format depends on the table's dates


class LookListOption(ListOption[int | str | Iterable[Any], RequestedLooks]):
    type_description, metavar = "event counts or dates", "COUNTS"

    def parse(self, value: Any) -> RequestedLooks:
        items = parse_list(value)
        counts = [parse_integer(self.name, item) for item in items if not is_date(item)]
        validate_increasing(self.name, counts)
        return RequestedLooks(tuple(counts), tuple(filter(is_date, items)))

    def get_default(self) -> RequestedLooks:
        return RequestedLooks()


class ThresholdListOption(
    ListOption[float | str | Iterable[float | str], float | tuple[float, ...]]
):
    """A Bayes factor, or one for each look. "none" parses to `disabled_value`, 0 or infinity.

    A single value must lie on the same side of 1 as `disabled_value`. Per-look thresholds that
    control an error rate may lie on either side.
    """

    type_description, metavar = "number or none; or one for each look", "BF[,BF]"

    def __init__(self, help_text: str, *, disabled_value: float, **declaration: Any) -> None:
        super().__init__(help_text, **declaration)
        self.disabled_value = disabled_value

    def parse(self, value: Any) -> float | tuple[float, ...]:
        if isinstance(value, str) and _COMMA_IN_NUMBER.search(value):
            raise InputError(
                f"Commas separate the thresholds of {format_flag(self.name)}. Write 1000 without"
                " one, and decimals with a point."
            )
        items = parse_list(value) or [value]
        by_look = len(items) > 1 or isinstance(value, list | tuple)
        above, below = (0, INFINITY) if by_look else sorted((1, self.disabled_value))
        numbers = tuple(
            self.disabled_value
            if str(item).casefold()
            in ("none", f"{self.disabled_value:g}", str(self.disabled_value))
            else parse_number(self.name, item, above=above, below=below)
            for item in items
        )
        return numbers if by_look else numbers[0]


class SpendingOption[Value](Option[str, Value]):
    type_description, metavar = "constant, obrien-fleming, pocock or hsd(G)", "FAMILY"

    def parse(self, value: Any) -> Spending:
        text = re.sub(r"['’\s]", "", str(value).casefold()).replace("−", "-")
        if match := re.fullmatch(r"hsd\((.+)\)", text):
            if abs(gamma := parse_number(self.name, match[1])) > 40:
                raise InputError(
                    f"In {format_flag(self.name)}, the G of hsd(G) must be from -40 to 40."
                )
            return Spending("hsd", gamma)
        for family in PARAMETERLESS_FAMILIES:
            if re.sub("[-_–]", "", text) == family.replace("-", ""):
                return Spending(family)
        raise InputError(
            f"{format_flag(self.name)} must be constant, obrien-fleming, pocock or, with its"
            f" parameter, hsd(-4); not {value!r}."
        )


class FractionListOption(NumberListOption):
    """Increasing fractions of the planned events. A final 1 is appended if absent."""

    def parse(self, value: Any) -> tuple[float, ...]:
        fractions = super().parse(value)
        if not fractions or max(fractions) > 1 or sorted(set(fractions)) != list(fractions):
            raise InputError(
                f"{format_flag(self.name)} must rise to at most 1, as 1/3,2/3,1 does; not"
                f" {value!r}."
            )
        if 0.99 < fractions[-1] < 1:
            raise InputError(f"The last of {format_flag(self.name)} is nearly 1. Write 1.")
        return fractions if fractions[-1] == 1 else (*fractions, 1.0)


class RatioOption(NumberOption[float]):
    def parse(self, value: Any) -> float:
        return super().parse(str(value).replace(":", "/"))


class AllocationOptions(Options, title="stopping"):
    allocation: RatioOption = RatioOption(
        "treated to control, as 2 or 2:1", default=1, above=0, metavar="RATIO"
    )


class RuleOptions(AllocationOptions, title="stopping"):
    upper: ThresholdListOption = ThresholdListOption(
        "stop for H1 at this BF10", default=20, disabled_value=INFINITY
    )
    lower: ThresholdListOption = ThresholdListOption(
        "stop for H0 at this BF10; by default none beside a spending function",
        default="1/20",
        disabled_value=0.0,
    )
    alpha: NumberOption[float | None] = NumberOption(
        "solve for the upper thresholds with this type I error", above=0, below=1, metavar="RATE"
    )
    spending: SpendingOption[Spending] = SpendingOption(
        "how --alpha is spent over the looks", default="constant"
    )
    futility: SpendingOption[Spending | None] = SpendingOption(
        "solve for the lower thresholds, spending 1 - power in this way"
    )
    power: NumberOption[float | None] = NumberOption(
        "the power that a design solves for, and that --futility keeps",
        above=0,
        below=1,
        metavar="RATE",
    )
    futility_hr: NumberOption[float | None] = NumberOption(
        "the hazard ratio at which --futility spends; by default the one that has the --power",
        metavar="HR",
        **HR_BOUNDS,
    )
    binding: BooleanOption = BooleanOption(
        "count on every stop for H0 being obeyed, when spending --alpha"
    )
    harm: NumberOption[float | None] = NumberOption(
        "stop for harm at this Bayes factor for the other side", above=1, metavar="BF"
    )
    alpha_factor: NumberOption[float | None] = NumberOption(
        "solve at this multiple of --alpha, as a design's simulation found necessary", above=0
    )
    solved_shape: ChoiceOption[Literal["constant", "delayed", "waning", "averaged"] | None] = (
        ChoiceOption("the --shape for which a design solved the thresholds; another one is refused")
    )
    solved_changes: NumberListOption = NumberListOption(
        "the --changes for which a design solved the thresholds", metavar="T[,T]"
    )
    min_events: IntegerOption[int] = IntegerOption(
        "do not stop before this many events, except for harm", default=0, minimum=0
    )
    max_events: IntegerOption[int | None] = IntegerOption("make the last look at this many events")

    @property
    def has_thresholds_by_look(self) -> bool:
        return isinstance(self.upper, tuple) or isinstance(self.lower, tuple)

    def _validate(self) -> None:
        if self.max_events and self.min_events > self.max_events:
            raise InputError("--min-events is above --max-events.")
        caller_sets_both = self.is_set_by_caller("alpha") and self.is_set_by_caller("upper")
        if caller_sets_both or (self.is_set("upper") and not self.spending.is_constant):
            raise InputError("--alpha and --spending solve for --upper: give only one of them.")
        if not self.alpha:
            self.validate_unset(
                "spending", "alpha_factor", reason="needs --alpha, the error to spend."
            )
        elif self.alpha * (self.alpha_factor or 1) >= 1:
            raise InputError("--alpha-factor times --alpha must be below 1.")
        if not self.futility:
            self.validate_unset("futility_hr", reason="has no use without --futility.")
        elif self.is_set("lower"):
            raise InputError("--futility solves for --lower: give only one of them.")
        elif self.upper == INFINITY:
            raise InputError("With `--upper none` there is no power for --futility to keep.")
        elif not self.power:
            raise InputError("--futility spends 1 - power: give --power too.")
        if self.alpha and self.power and self.power <= self.alpha:
            raise InputError("--power must be above --alpha.")
        self._validate_thresholds()

    def _validate_thresholds(self) -> None:
        upper, lower = self.upper, self.lower
        if isinstance(upper, tuple) and isinstance(lower, tuple) and len(upper) != len(lower):
            raise InputError(
                f"--upper has {len(upper)} thresholds and --lower has {len(lower)}. Give one for"
                " each look, or one for all."
            )
        if self.is_set("upper") or not self.alpha:
            uppers, lowers = np.broadcast_arrays(np.atleast_1d(upper), lower)
            for look in np.flatnonzero(lowers > uppers)[:1].tolist():
                raise make_crossing_error(look + 1, lowers[look], uppers[look])


class LookOptions(Options, title="looks"):
    looks: LookListOption = LookListOption("look at these numbers of events")
    fractions: FractionListOption = FractionListOption(
        "look at these shares of the planned events, as 1/3,2/3,1", above=0, metavar="F[,F]"
    )
    every: IntegerOption[int | None] = IntegerOption("look after every K events", metavar="K")
    dates: ListOption[Any, tuple[Any, ...]] = ListOption(
        "look on these dates, or at these calendar times", metavar="DATES"
    )
    expected_events: NumberListOption = NumberListOption(
        "the events expected at each of --dates, by which those looks spend --alpha",
        above=0,
        increasing=True,
        metavar="N[,N]",
    )
    shuffle: BooleanOption = BooleanOption(
        "without --enrolled, replay the patients in a random order, by --seed", default=True
    )

    def _validate(self) -> None:
        if self.fractions and (self.looks.counts or self.every):
            raise InputError("--fractions sets the looks: leave out --looks and --every.")
        if self.expected_events and len(self.expected_events) != len(self.look_dates):
            raise InputError("--expected-events needs one number for each of --dates.")
        if self.looks.counts or self.every or self.fractions or self.is_set("max_events"):
            self.validate_unset("expected_events", reason="is for looks on --dates alone.")

    @property
    def look_dates(self) -> tuple[Any, ...]:
        return self.dates + self.looks.dates

    @property
    def has_look_schedule(self) -> bool:
        """Whether any option requests a schedule of looks."""
        replays = self.is_set("shuffle") and self.shuffle
        return replays or self.is_set("looks", "fractions", "every", "dates")
