"""Axes for dates and for ratios. Ratios are drawn as logarithms, so none overflows."""

import math

from matplotlib import dates
from matplotlib.axes import Axes
from matplotlib.axis import Axis, YAxis
from matplotlib.ticker import FuncFormatter, Locator, MaxNLocator

from bfcox.base import formats
from bfcox.reporting.plots.canvas import BLACK
from bfcox.sequential.stopping import StoppingRule

_LN_10 = math.log(10)


class _RatioLocator(Locator):
    """Ticks at the logarithms of round ratios."""

    def __call__(self) -> list[float]:
        assert self.axis is not None
        lower, upper = sorted(self.axis.get_view_interval())
        if upper - lower > 9:
            # Side by side, labels such as 10,000 take twice the room of a plain tick.
            max_ticks = 7 if isinstance(self.axis, YAxis) else self.axis.get_tick_space() // 2
            locator = MaxNLocator(min(max(max_ticks, 2), 7), integer=True)
            powers = locator.tick_values(lower / _LN_10, upper / _LN_10)
            return [power * _LN_10 for power in powers]
        if upper - lower < 1.5 and abs(upper) < 20:
            ratios = MaxNLocator(7, steps=[1, 2, 5]).tick_values(math.exp(lower), math.exp(upper))
            return [math.log(ratio) for ratio in ratios if ratio > 0]
        steps = (
            (1, 3)
            if upper - lower > 5
            else (1, 2, 5)
            if upper - lower > 2.5
            else (1, 1.5, 2, 3, 5, 7)
        )
        decades = range(math.floor(lower / _LN_10), math.ceil(upper / _LN_10) + 1)
        return [decade * _LN_10 + math.log(step) for decade in decades for step in steps]


def configure_ratio_axis(axis: Axis) -> None:
    """Label an axis of logarithms with the ratios themselves."""
    axis.set_major_locator(_RatioLocator())
    axis.set_major_formatter(FuncFormatter(_format_tick))


def configure_date_axis(axis: Axis) -> None:
    locator = dates.AutoDateLocator(minticks=3, maxticks=7)
    formatter = dates.AutoDateFormatter(locator)
    formatter.scaled.update({30.0: "%b %Y", 1.0: "%d %b %Y"})
    axis.set(major_locator=locator, major_formatter=formatter)


def configure_evidence_axis(
    ax: Axes, rule: StoppingRule | None = None, vertical: bool = True
) -> None:
    """Make y (or x) a BF10 axis, with a line at 1 and at each threshold."""
    axis, line = (ax.yaxis, ax.axhline) if vertical else (ax.xaxis, ax.axvline)
    configure_ratio_axis(axis)
    axis.set_label_text("BF10")
    line(0, color=BLACK, linewidth=0.5, zorder=1)
    for level, side in zip(rule.log_bounds if rule else (), ("H0", "H1"), strict=False):
        if math.isfinite(level):
            line(level, color=BLACK, linewidth=0.8, linestyle="--", zorder=1)
            if vertical:
                ax.annotate(
                    f"{side}: {_format_tick(level)}",
                    (0, level),
                    xycoords=ax.get_yaxis_transform(),
                    xytext=(4, 2),
                    textcoords="offset points",
                    fontsize="small",
                )


def _format_tick(log_value: float, _position: int | None = None) -> str:
    if abs(log_value) < 11:
        return f"{float(f'{math.exp(log_value):.4g}'):,g}"
    return formats.format_ratio(log_value).replace(".00e", "e")
