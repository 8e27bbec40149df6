import io
import os
import re
import shutil
import subprocess
import warnings
from html.parser import HTMLParser

import matplotlib.image
import numpy as np
import pytest
from matplotlib.figure import Figure

from economies import few_resamples
from survdiff import evaluate
from survdiff.evaluation.fonts import families_for
from survdiff.evaluation.glossary import MEANINGS
from survdiff.evaluation.plots import NAMES

MARKUP = "<script>document.title='run'</script> $\\frac{$ {{ 7 * 7 }}"
CHINESE, ARABIC = "诊断时的年龄", "المؤشر الحيوي"
RARE_LEVEL, UNUSUAL_WEIGHT = "a level of one patient", 987.654


@pytest.fixture(scope="module")
@few_resamples()
def result(law):
    real, synthetic, holdout = (
        law(seed, 300)
        .replace({"stage": {"II": "<img src=x>"}})
        .rename(columns={"arm": MARKUP, "age": CHINESE, "marker": ARABIC})
        for seed in range(3)
    )
    real.loc[0, ["stage", "weight"]] = RARE_LEVEL, UNUSUAL_WEIGHT
    synthetic[MARKUP] = 1 - synthetic[MARKUP]
    real["record"] = [f"MRN{row}" for row in range(len(real))]
    return evaluate(real, synthetic, "time", "status", holdout=holdout, ids="record")


@pytest.fixture(scope="module")
def page(result, tmp_path_factory):
    path = tmp_path_factory.mktemp("report") / "report.html"
    result.to_html(path)
    return path


class Parsed(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.addresses, self.text = [], [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.addresses += [value for name, value in attributes if name in ("src", "href", "xlink:href")]

    def handle_data(self, data):
        self.text += data


@pytest.fixture(scope="module")
def parsed(page):
    return Parsed(page.read_text("utf-8"))


def test_the_page_needs_no_network_and_has_every_plot(page, parsed):
    assert parsed.tags.count("svg") == 7
    assert all(address.startswith(("data:image/png;base64,", "#")) for address in parsed.addresses)
    assert not re.search(r"url\((?!#)", page.read_text("utf-8"))


def test_names_in_any_script_are_text_in_the_plots_and_patients_are_pixels(page):
    drawings = dict(zip(NAMES, re.findall(r"<svg.*?</svg>", page.read_text("utf-8"), re.DOTALL), strict=True))
    for name in ("hazard_ratios", "margins", "correlations"):
        assert all(word in Parsed(drawings[name]).text for word in (CHINESE, ARABIC))
    # Its 600 points would each be an element. Those left are the frame and the legend.
    shapes = [tag for tag in Parsed(drawings["embedding"]).tags if tag in ("use", "path")]
    assert len(shapes) < 20


def test_a_single_plot_borrows_an_installed_font_for_letters_that_its_own_lacks():
    # Matplotlib ships STIX, which has this letter, and DejaVu Sans, which does not.
    letter = "\N{MATHEMATICAL SCRIPT CAPITAL A}"
    figure = Figure()
    figure.text(0, 0, letter, family=families_for(letter))
    with warnings.catch_warnings(action="error"):
        figure.savefig(io.BytesIO())
    assert len(families_for(letter)) == len(families_for("age")) + 1


def test_names_and_labels_stay_text(parsed):
    assert "script" not in parsed.tags
    assert MARKUP in parsed.text
    assert "<img src=x>" in parsed.text


def test_three_answers_come_first_and_every_figure_is_shown_in_words(result, parsed):
    assert list(result.answers.index) == [
        "Is anyone exposed?",
        "Do analyses agree?",
        "Are the rows possible?",
    ]
    opening = parsed.text[: parsed.text.index("Bear in mind")]
    for question, answer in result.answers.iterrows():
        assert f"{question} {answer.answer}" in opening
        assert answer.next_step in opening
    assert result.warnings
    assert all(warning.partition(": ")[2][1:] in opening for warning in result.warnings)
    assert all(MEANINGS[name] in parsed.text for name in result.metrics)
    assert not [name for name in MEANINGS if "_" in name and name in parsed.text]
    assert "by construction" in parsed.text
    assert "derive from real data" in parsed.text
    assert not re.search(r"anonym|\bsafe", parsed.text, re.IGNORECASE)


def test_no_patient_is_shown(result, parsed):
    drawn = [text.get_text() for axes in result.plot("margins").axes for text in axes.get_xticklabels()]
    for secret in ("MRN", RARE_LEVEL[:10], str(UNUSUAL_WEIGHT)[:5]):
        assert secret not in parsed.text + " ".join(drawn)


def test_plots_come_singly(result):
    figure = result.plot("hazard_ratios")
    assert isinstance(figure, Figure)
    ratios = result.hazard_ratios
    np.testing.assert_allclose(figure.axes[0].lines[0].get_xdata(), np.exp(ratios.real * ratios.unit))
    with pytest.raises(ValueError, match="'survival'"):
        result.plot("km")


def chromium(page, *options):
    names = (os.environ.get("CHROME", "chromium"), "chromium-browser", "google-chrome")
    found = [path for name in names if (path := shutil.which(name))]
    if not found:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs Chromium on the PATH, or in CHROME")
    quiet = [
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
        "--no-first-run",
    ]
    # Chromium's sandbox does not start for root.
    sandbox = ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    profile = f"--user-data-dir={page.parent / 'profile'}"
    command = [found[0], "--headless", "--disable-gpu", "--disable-quic", profile, *quiet, *sandbox, *options]
    return subprocess.run([*command, page.as_uri()], capture_output=True, check=True, timeout=180).stdout


def test_a_browser_draws_the_plots_and_runs_no_name(page):
    screenshot = page.with_suffix(".png")
    document = chromium(page, "--dump-dom", f"--screenshot={screenshot}", "--window-size=1000,9000")
    assert b"<title>Synthetic cohort report</title>" in document
    # Below the findings, only a plot can hold the two colours.
    pixels = np.round(255 * matplotlib.image.imread(screenshot)[1500:, 150:, :3])
    for colour in ([0x00, 0x72, 0xB2], [0xD5, 0x5E, 0x00]):
        assert (np.abs(pixels - colour).max(-1) < 12).sum() > 200


def test_a_browser_prints_a_few_pages(page):
    printed = page.with_suffix(".pdf")
    chromium(page, f"--print-to-pdf={printed}")
    assert 3 <= len(re.findall(rb"/Type /Page\b", printed.read_bytes())) <= 10
