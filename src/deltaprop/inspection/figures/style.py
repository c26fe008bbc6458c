"""The look that all figures share."""

import html
from typing import Any

from deltaprop.network.diagram import INK, NEGATIVE, POSITIVE

type Figure = Any

GREY, FAINT = "#8795A1", "#E9EDF1"
COLOURS = (POSITIVE, NEGATIVE, "#009E73", "#CC79A7", "#E69F00", "#56B4E9")  # Okabe and Ito's
BLUES = [[0, "white"], [1, "#56B4E9"]]  # light enough for dark numbers
SIGNED = [[0, NEGATIVE], [0.5, "white"], [1, POSITIVE]]
GUIDE = {"color": GREY, "dash": "dot", "width": 1.5}

_AXIS = {"gridcolor": FAINT, "zerolinecolor": FAINT, "automargin": True, "title": {"standoff": 10}}
_TEMPLATE = {
    "layout": {
        "font": {"family": "system-ui, sans-serif", "size": 13, "color": INK},
        "colorway": COLOURS,
        "paper_bgcolor": "white",
        "plot_bgcolor": "white",
        "xaxis": _AXIS,
        "yaxis": _AXIS,
        "margin": {"l": 10, "r": 20, "t": 40, "b": 10},
        "legend": {"orientation": "h", "x": 1, "xanchor": "right", "y": 1, "yanchor": "bottom"},
    }
}


def styled(figure: Figure, height: int, wide: bool = True, /, **layout: Any) -> Figure:
    """A figure that is not `wide` may share a row of the report."""
    return figure.update_layout(template=_TEMPLATE, height=height, meta="wide" * wide, **layout)


def as_text(name: object, longest: int = 32) -> str:
    """A user's text, which Plotly would otherwise read as HTML, or between dollars as TeX."""
    text = " ".join(str(name).split())
    short = text if len(text) <= longest else text[: longest - 1] + "…"
    return html.escape(short, quote=False).replace("$", "&#36;")


def ticks(names: list[str]) -> dict[str, Any]:
    """An axis of names at 0, 1, 2 and so on. By number, two that look alike stay apart."""
    return {
        "tickvals": list(range(len(names))),
        "ticktext": names,
        "showgrid": False,
        "zeroline": False,
    }
