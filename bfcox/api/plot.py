"""`bfcox.plot`."""

from matplotlib.axes import Axes

from bfcox.base.keywords import translate_error_flags
from bfcox.reporting.plots.figures import draw_plot


def plot(result: object, ax: Axes | None = None, kind: str | None = None) -> Axes:
    """Draw any result, on `ax` or on a new figure, and return the axes.

    `kind` picks among a result's plots, where it has several. A plot of several panels takes the
    place of `ax`; `ax.figure` holds them.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> bfcox.plot(bfcox.bayes_factor(hr=1.29, ci=(1.12, 1.49))).figure.savefig("posterior.png")
    """
    with translate_error_flags():
        return draw_plot(result, ax, kind)
