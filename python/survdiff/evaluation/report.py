"""The evaluation as one self-contained HTML page."""

import base64
import io
import warnings
from importlib import resources

import jinja2
import numpy as np

from survdiff.evaluation.plots import NAMES, Gallery
from survdiff.version import VERSION

SECTIONS = {
    "Is it like the real cohort?": {
        "shape": "Mean distance between a column's two distributions",
        "js": "Jensen-Shannon distance",
        "js_paper": "The same, smoothed as in the paper",
        "wasserstein": "Sinkhorn divergence of whole rows, as in the paper",
        "corr_error": "Mean gap between rank correlations",
        "km_gap": "Largest gap between the Kaplan-Meier curves",
        "km_mse": "Mean squared gap between those curves",
        "rmst_gap": "Gap in restricted mean survival, as a share of follow-up",
        "censoring_gap": "Largest gap between the censoring curves",
        "incidence_gap": "Largest gap in any cause's cumulative incidence",
        "event_time_divergence": "Distance between the patients who have events at the same time",
    },
    "Does it give the same answers?": {
        "hr_error": "Mean gap in log hazard ratio, in real standard errors",
        "ci_overlap": "Mean overlap of the 95% intervals (higher is better)",
        "c_index": "Harrell's C on held-out patients (higher is better)",
        "c_index_uno": "Uno's C on held-out patients (higher is better)",
        "brier": "Integrated Brier score on held-out patients",
    },
    "Does it expose anyone?": {
        "identical_share": "Synthetic rows that equal a real row",
        "copied_share": "Real patients that equal a synthetic row",
        "near_copy_share": "Synthetic rows very near a real row",
        "member_auc": "How well nearness tells training from held-out patients",
        "exposed_share": "Training patients with a very near synthetic row",
        "dcr_share": "Synthetic rows nearer to a training than to a held-out patient",
        "nn_distance_ratio": "Nearest over second nearest real patient (higher is better)",
        "attribute_inference": "Hidden values of training patients that are guessed right",
    },
}


def render(evaluation: object, gallery: Gallery) -> str:
    """Only the template reads `evaluation`, which is an `Evaluation`."""
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    environment.filters["number"] = lambda value: "none" if np.isnan(value) else f"{value:.3g}"
    environment.filters["ratio"] = lambda log: "none" if np.isnan(log) else f"{np.exp(min(log, 700)):.4g}"
    template = environment.from_string(
        resources.files(__package__).joinpath("report.html").read_text("utf-8")
    )
    comparison = gallery.comparison
    return template.render(
        evaluation=evaluation,
        sections=SECTIONS,
        sizes=[
            len(table)
            for table in (comparison.real, comparison.synthetic, comparison.holdout)
            if table is not None
        ],
        competing=len(comparison.outcome.causes) > 1,
        images={
            name: _image(gallery, name) for name in NAMES if name != "hazard_ratios" or len(gallery.ratios)
        },
        version=VERSION,
    )


def _image(gallery: Gallery, name: str) -> str:
    """Pixels, because a vector image would hold the exact coordinates of real patients."""
    buffer = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        gallery.draw(name).savefig(buffer, format="png", dpi=130, metadata={"Software": None})
    return "data:image/png;base64," + base64.b64encode(buffer.getvalue()).decode()
