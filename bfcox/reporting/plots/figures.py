"""Creation of figures in the package's style, on screen or in a file."""

import io
import pkgutil
from importlib import import_module
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
lazy from matplotlib import pyplot

from bfcox.base.files import PathLike, write_atomically
from bfcox.reporting import plots
from bfcox.reporting.plots.canvas import PALETTE, draw_result

_FIGURE_OPTIONS: dict[str, Any] = {"figsize": (7.5, 4.2), "layout": "constrained"}
_STYLE: Any = {
    "axes.prop_cycle": f"cycler(color={list(PALETTE)})",
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlelocation": "left",
    "axes.titlesize": "medium",
    "legend.fontsize": "small",
    "legend.edgecolor": "none",
    "svg.hashsalt": "bfcox",
    "text.usetex": False,
}


def draw_plot(result: object, ax: Axes | None, kind: str | None) -> Axes:
    """Draw `result` on `ax`, or on a new pyplot figure if that is None."""
    with matplotlib.rc_context(_STYLE):
        if ax is None:
            ax = _create_axes(pyplot.figure(**_FIGURE_OPTIONS))
        _dispatch_plot(result, ax, kind)
    return ax


def _dispatch_plot(result: object, ax: Axes, kind: str | None) -> None:
    # Importing a module registers its plots with `draw_result`.
    for module in pkgutil.iter_modules(plots.__path__):
        import_module(f"bfcox.reporting.plots.{module.name}")
    draw_result(result, ax, kind)


def write_plot(
    result: object, target: Any, kind: str | None = None, **savefig_options: Any
) -> None:
    """Draw a result off screen and write it to a path or a stream."""
    with matplotlib.rc_context(_STYLE):
        figure = Figure(**_FIGURE_OPTIONS)
        _dispatch_plot(result, _create_axes(figure), kind)
        figure.savefig(target, dpi=150, **savefig_options)


def save_plot(result: object, path: PathLike, kind: str | None = None) -> None:
    image = io.BytesIO()  # matplotlib's PDF writer would mask an I/O error
    write_plot(result, image, kind, format=Path(path).suffix[1:].lower())
    with write_atomically(path) as temporary_path:
        temporary_path.write_bytes(image.getvalue())


def _create_axes(figure: Figure) -> Axes:
    figure.set_label("bfcox")
    return figure.add_subplot()
