"""How generators and figures are written in a table."""

from collections.abc import Sequence

import pandas as pd

NAMES = {
    "default": "SurvDiff",
    "no-findings": "SurvDiff, `findings=False`",
    "uncalibrated": "SurvDiff, `calibrate=False`",
    "paper": 'SurvDiff, `preset="paper"`',
    "private": "SurvDiff, ε = 8",
    "cart": "CART (py-synthpop)",
    "arf": "ARF (arfpy)",
    "argn": "TabularARGN (mostlyai-engine)",
    "nflow": "NFlow",
    "tvae": "TVAE",
    "ctgan": "CTGAN",
    "survival_gan": "SurvivalGAN",
    "tabdiff": "TabDiff",
    "ashhad": "Ashhad and Henao",
    "dpgan": "DP-GAN, ε = 8",
    "bootstrap": "control: bootstrap copy",
    "shuffled": "control: shuffled columns",
}
DECIMALS = {"js_paper": 4, "km_mse": 4, "hr_error": 2, "member_auc": 2, "gap": 2, "finding_gap": 2, "kept": 2}
ABSENT = ""


def number(value: float | None, figure: str) -> str:
    return ABSENT if pd.isna(value) else f"{value:.{DECIMALS.get(figure, 3)}f}"


def with_spread(values: pd.Series, figure: str, *, of_mean: bool = False) -> str:
    """The mean, with the standard deviation over seeds or the mean's standard error."""
    values = values.dropna()
    spread = f" ± {number(values.sem() if of_mean else values.std(), figure)}" if len(values) > 1 else ""
    return number(values.mean(), figure) + spread


def measured_row(runs: pd.DataFrame, figures: Sequence[str]) -> dict[str, str]:
    return {"seeds": str(len(runs))} | {figure: with_spread(runs[figure], figure) for figure in figures}


def quoted_row(means: pd.Series, figures: Sequence[str]) -> dict[str, str]:
    return {"seeds": "quoted"} | {figure: number(means.get(figure), figure) for figure in figures}


def table(rows: dict[str, dict[str, str]], heading: str) -> pd.DataFrame:
    return pd.DataFrame.from_dict(rows, orient="index").fillna(ABSENT).rename_axis(heading)
