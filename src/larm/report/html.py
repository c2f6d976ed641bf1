"""A report as one HTML file that loads nothing and runs nothing."""

import base64
import io
import warnings
from typing import Any

import matplotlib
from jinja2 import Environment, PackageLoader
from matplotlib.figure import Figure

from larm.files import PathLike, atomic_write
from larm.report.document import Plot, Report, plain

_STYLE: Any = {
    "svg.fonttype": "none",  # The browser has fonts for scripts that Matplotlib lacks.
    "svg.hashsalt": "larm",
    "text.usetex": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
}


def save_html(report: Report, path: PathLike) -> None:
    templates = Environment(
        loader=PackageLoader("larm.report", "."), autoescape=True, finalize=_shown
    )
    page = templates.get_template("report.html").render(report=report, as_images=_as_images)
    with atomic_write(path) as file:
        file.write(page.encode())


def _shown(value: object) -> object:
    return value if hasattr(value, "__html__") else plain(value)  # A macro's result is safe.


def _as_images(plot: Plot) -> list[str]:
    """For a wide screen, and for a phone, where that one's text would be too small."""
    images = []
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        warnings.filterwarnings("ignore", "constrained_layout not applied")  # long class names
        figure = Figure(figsize=(9, 3.4), layout="constrained")
        plot.draw(figure)
        for inches in 9, 5.2:
            figure.set_figwidth(inches)
            figure.savefig(drawing := io.BytesIO(), format="svg", metadata={"Date": None})
            images.append(
                f"data:image/svg+xml;base64,{base64.b64encode(drawing.getvalue()).decode()}"
            )
    return images
