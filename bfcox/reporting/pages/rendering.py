"""Rendering of HTML templates, with every value escaped."""

import base64
import datetime
import io
from typing import Any

import jinja2

from bfcox.audit_log.entries import get_software_versions
from bfcox.base.formats import format_p_value
from bfcox.reporting.plots.figures import write_plot


def render_page(template: str, **values: Any) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("bfcox.reporting", "pages"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"picture": _encode_plot, "p_value": format_p_value}
    environment.globals |= {"software": get_software_versions(), "today": datetime.date.today()}
    return environment.get_template(template).render(values)


def _encode_plot(result: object, kind: str | None = None) -> str:
    """Encode a plot as an SVG data URI. A browser runs no script inside an <img>."""
    svg = io.BytesIO()
    write_plot(result, svg, kind, format="svg", metadata={"Date": None, "Creator": None})
    return "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode()
