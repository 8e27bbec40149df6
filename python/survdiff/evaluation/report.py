"""The evaluation as one self-contained HTML page."""

import functools
import io
import warnings
from importlib import resources
from typing import Any

import jinja2
import matplotlib
import numpy as np

from survdiff.evaluation.glossary import SECTIONS, VERDICTS
from survdiff.evaluation.notes import NO_HOLDOUT
from survdiff.evaluation.plots import Gallery
from survdiff.evaluation.verdicts import in_words
from survdiff.version import VERSION

MOST_ANALYSES = 25  # the gravest come first, and `analyses` has them all
MOST_UNSEEN = 10  # the furthest off come first, and `unseen` has them all
MOST_DESCRIBED = 24  # columns of Table 1: those that differ most
MOST_LINKED = 15  # figures of one kind in a linked table: the furthest off, and `linked` has them all
MOST_RULES = 40  # the most broken come first, and `rules` has them all


def render(evaluation: object, gallery: Gallery) -> str:
    """Only the template reads `evaluation`, which is an `Evaluation`."""
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    environment.filters["number"] = _number
    environment.filters["small_number"] = functools.partial(_number, decimals=12)
    environment.filters["ratio"] = lambda log: "none" if np.isnan(log) else f"{np.exp(min(log, 700)):.4g}"
    environment.filters["thousands"] = "{:,}".format
    environment.filters["percent"] = "{:.0%}".format
    template = environment.from_string(
        resources.files(__package__).joinpath("report.html").read_text("utf-8")
    )
    comparison = gallery.comparison
    return template.render(
        evaluation=evaluation,
        sections=SECTIONS,
        verdicts=VERDICTS,
        in_words=in_words,
        most_analyses=MOST_ANALYSES,
        most_unseen=MOST_UNSEEN,
        most_described=MOST_DESCRIBED,
        copies=comparison.copies,
        most_linked=MOST_LINKED,
        most_rules=MOST_RULES,
        no_holdout=NO_HOLDOUT,
        sizes=[
            len(table)
            for table in (comparison.real, comparison.synthetic, comparison.holdout)
            if table is not None
        ],
        competing=len(comparison.outcome.causes) > 1,
        images={
            name: _image(gallery, name)
            for name in gallery.names
            if name != "hazard_ratios" or len(gallery.ratios)
        },
        version=VERSION,
    )


def _number(value: float, decimals: int = 5) -> str:
    """Three digits, and never a power of ten."""
    shown = np.format_float_positional(round(value, decimals), 3, fractional=False, trim="-")
    return "none" if np.isnan(value) else shown


def _image(gallery: Gallery, name: str) -> str:
    """SVG whose text the browser draws with its own fonts, which cover scripts that matplotlib's do not."""
    figure, buffer = gallery.draw(name), io.StringIO()
    # The data become pixels, because vectors would hold the exact coordinates of real patients.
    for axes in figure.axes:
        for artist in (*axes.lines, *axes.collections, *axes.patches):
            artist.set_rasterized(True)
    settings: Any = {"svg.fonttype": "none", "svg.image_inline": True, "svg.hashsalt": name}
    with warnings.catch_warnings(), matplotlib.rc_context(settings):
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not support")
        figure.savefig(
            buffer, format="svg", dpi=130, metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"])
        )
    drawing = buffer.getvalue()
    return drawing[drawing.index("<svg") :]
