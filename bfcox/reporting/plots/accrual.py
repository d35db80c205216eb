"""The plot of pooled enrolment and events over calendar time."""

import numpy as np
from matplotlib.axes import Axes

from bfcox.prediction.trial_progress import Accrual
from bfcox.reporting.plots.canvas import BLUE, GREY, RED, draw_result
from bfcox.reporting.plots.scales import configure_date_axis


@draw_result.register
def _draw_accrual(result: Accrual, ax: Axes, kind: str | None) -> None:
    first = result.enrolments[0]
    if result.planned is not None:
        ax.plot(*result.planned, color=GREY, linestyle="--", label="patients, as planned")
    for calendar_times, colour, name in (
        (result.enrolments, BLUE, "patients"),
        (result.events, RED, "events"),
    ):
        steps = np.array([first, *np.unique(calendar_times), result.now])
        counts = calendar_times.searchsorted(steps, side="right")
        ax.step(steps, counts, where="post", color=colour, label=name)
    if result.calendar.dated and not result.calendar.numbered:  # days since 1970, like matplotlib's
        configure_date_axis(ax.xaxis)
    ax.set(xlabel="Calendar time", ylabel="Number so far", ylim=(0, None))
    ax.legend(loc="upper left")
