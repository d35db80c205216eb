"""Shared by all plots: dispatch on the result type, colours, panels and label escaping."""

import math
from collections.abc import Sequence
from functools import singledispatch

from matplotlib.axes import Axes
from matplotlib.transforms import ScaledTranslation

from bfcox.base.errors import InputError, escape_unprintable
from bfcox.base.values import match_choice

# Okabe and Ito's colours, which stay distinct under colour blindness.
PALETTE = (
    "#0072B2",
    "#D55E00",
    "#009E73",
    "#E69F00",
    "#CC79A7",
    "#56B4E9",
)
BLUE, RED, *_, LIGHT_BLUE = PALETTE
HARM = PALETTE[4]
GREY, BLACK = "#A6A6A6", "#222222"
MAX_BANDS = 4
MAX_NAMED_CURVES = 12
_MAX_LABEL_LENGTH = 40


@singledispatch
def draw_result(result: object, ax: Axes, kind: str | None) -> None:
    """Draw a result on `ax`. Each module registers its results; `kind` None is the main plot."""
    raise InputError(f"There is no plot of a {type(result).__name__}.")


def select_kind(kind: str | None, kinds: Sequence[str]) -> str:
    """Check that `kind` is one of `kinds`, and return it. None selects the first."""
    return kinds[0] if kind is None else match_choice("plot_kind", kind, kinds)


def escape_text(text: object) -> str:
    """Escape mathtext in user text, and a leading underscore, which would hide a legend entry."""
    safe = " ".join(escape_unprintable(str(text)).split()).replace("$", r"\$")
    return f" {safe}" if safe.startswith("_") else safe


def format_label(name: str) -> str:
    """Escape a user's `name`, and truncate it to `_MAX_LABEL_LENGTH` characters."""
    half = _MAX_LABEL_LENGTH // 2 - 2  # cut in the middle, since names often differ at their ends
    return escape_text(
        name if len(name) <= _MAX_LABEL_LENGTH else f"{name[:half]}...{name[-half:]}"
    )


def get_line_style(index: int) -> tuple[str, str]:
    """The (colour, line style) of the curve at `index`."""
    repeat, position = divmod(index, len(PALETTE))
    return PALETTE[position], ("-", "--", ":", "-.")[repeat % 4]


def add_legend_below(ax: Axes, columns: int, inches: float = 0.5) -> None:
    """Put the legend `inches` below the axes, where it cannot cover data or a threshold."""
    below = ScaledTranslation(0, -inches, ax.figure.dpi_scale_trans)
    ax.legend(
        loc="upper center",
        bbox_to_anchor=(0.5, 0),
        bbox_transform=ax.transAxes + below,
        ncols=columns,
        columnspacing=1.2,
        handletextpad=0.4,
    )


def create_panels(ax: Axes, count: int, columns: int = 3, inches: float = 3.9) -> list[Axes]:
    """Replace `ax` by a grid of `count` panels. A figure that bfcox created is resized to fit."""
    if count == 1:
        return [ax]
    columns = min(columns, count)
    rows = math.ceil(count / columns)
    figure, subplot_spec = ax.get_figure(root=True), ax.get_subplotspec()
    if figure is None or subplot_spec is None:
        raise InputError("This plot has several panels, so `ax` must be a subplot.")
    if figure.get_label() == "bfcox":
        figure.set_size_inches(max(7.5, inches * columns), max(4.2, 3.1 * rows))
    ax.set_visible(False)
    grid = subplot_spec.subgridspec(rows, columns)
    return [figure.add_subplot(grid[divmod(index, columns)]) for index in range(count)]
