"""The three answers that open a report, for a reader who is no statistician."""

from typing import NamedTuple

import pandas as pd

from survdiff.evaluation import verdicts
from survdiff.evaluation.analyses import examples, summary
from survdiff.evaluation.comparison import Comparison
from survdiff.evaluation.disclosure.rare_labels import reappearing
from survdiff.evaluation.measures import Answer, Concern, Measure
from survdiff.evaluation.possibility import Possibility
from survdiff.limits import SMALLEST_GROUP
from survdiff.wording import listing

FEWEST_HELD_OUT = 100  # with fewer, 1% of them is nobody, and only a gross leak is beyond chance
WORSE_THAN_CHANCE = 2  # times new patients' mean gap, which they reach in about one table in a hundred
NOTABLE_NOISE = 0.4  # real standard errors: with less, luck hardly ever takes an estimate out of "kept"


class Evidence(NamedTuple):
    sentences: list[str]
    is_doubtful: bool


def exposure(
    comparison: Comparison, concerns: list[Concern], measures: dict[str, Measure], keys: list[int]
) -> Answer:
    question, remarks = "Is anyone exposed?", _remarks(comparison, measures, keys)
    if concerns:
        next_step = (
            "Do not release this table. Leave out or coarsen the columns that single people out, or use "
            "differential privacy. Then make a new table, and evaluate that."
        )
        return Answer(
            question, "bad", "Yes, there are signs of it.", _sentences(concerns) + remarks, next_step
        )
    reasons = ["Real patients are copied, exactly or nearly, no more often than chance would explain."]
    if matched := int(measures["copied_patients"].value):
        reasons.append(
            f"The rows of {matched:,} of them do appear in the synthetic table. With columns as coarse as "
            "these, new patients could match as many, so a single copy cannot be told from chance."
        )
    held_out = 0 if comparison.holdout is None else len(comparison.holdout)
    if held_out >= FEWEST_HELD_OUT:
        reasons.append(
            "The table says little or nothing more about the patients it was made from than about "
            f"{held_out:,} others who were set aside."
        )
        next_step = (
            "Take this page to whoever governs the data. It is evidence and not a permission: other ways of "
            "exposing someone were not tried."
        )
        if not keys:
            next_step += (
                " If an outsider could know some columns, such as age and sex, have them tested as keys."
            )
        return Answer(question, "good", "These tests found no sign of it.", reasons + remarks, next_step)
    reasons.append(
        "Whether the table reveals who was in the cohort can only be tested against patients who were set "
        "aside. "
        + (f"There were just {held_out}, which would show only a gross leak." if held_out else "None were.")
    )
    next_step = (
        f"Set at least {FEWEST_HELD_OUT} patients aside, fit the generator to the others, and evaluate again "
        "with those patients as the holdout."
    )
    return Answer(
        question,
        "doubtful",
        "No sign so far, but the test is incomplete.",
        reasons + remarks,
        next_step,
    )


def _remarks(comparison: Comparison, measures: dict[str, Measure], keys: list[int]) -> list[str]:
    remarks = []
    if keys:
        share, by_chance = measures["unique_share"]
        remarks.append(
            f"{share:.0%} of real patients are the only one with their values of "
            f"{listing(comparison.names[j] for j in keys)}, and have a synthetic row with the same values. "
            f"Chance would give {by_chance:.0%}."
        )
    if "key_inference" in measures:
        right, by_chance = measures["key_inference"]
        remarks.append(
            f"Those rows give {right:.0%} of the patients' other values, against {by_chance:.0%} by chance."
        )
    if rare := dict.fromkeys(comparison.names[j] for j, _ in reappearing(comparison)):
        remarks.append(
            f"Labels that fewer than {SMALLEST_GROUP} real patients have appear in {listing(rare)}. That "
            "shows that such a patient was in the cohort, so consider merging them."
        )
    return remarks


def beyond_calibration(unseen: pd.DataFrame, measures: dict[str, Measure]) -> Evidence:
    """What Table 1 and the analyses that calibration never saw add to the second answer."""
    sentences, doubtful = [], False
    if "unseen_error" in measures:
        error, by_chance = measures["unseen_error"]
        near = int((unseen.gap <= verdicts.KEPT_WITHIN).sum())
        sentences.append(
            f"Of {len(unseen):,} estimates from analyses that calibration never saw, {near:,} are within one "
            f"real standard error. Their mean gap is {error:.2f}, and as many new real patients would give "
            f"{by_chance:.2f}. The largest is for “{unseen.name[0]}” ({verdicts.in_words(unseen.iloc[0])})."
        )
        doubtful = error > WORSE_THAN_CHANCE * by_chance
    else:
        sentences.append("The cohort has too few events or columns for analyses that calibration never saw.")
    if "quantile_error" in measures and "table_one_error" in measures:
        sentences.append(
            f"In Table 1 the mean gap is {measures['table_one_error'].value:.2f} standard errors for means, "
            f"spreads, medians and shares, and {measures['quantile_error'].value:.2f} for other quantiles."
        )
    return Evidence(sentences, doubtful)


def _tally(analyses: pd.DataFrame, where: str) -> list[str]:
    kept, shifted = (int((analyses.verdict == kind).sum()) for kind in verdicts.SAME_CONCLUSION)
    sentence = (
        f"In {where}, {kept:,} of {len(analyses):,} findings are kept: within one real standard error of the "
        "real estimate."
    )
    if shifted:
        largest = verdicts.gaps(analyses[analyses.verdict == verdicts.SHIFTED]).max()
        sentence += f" Another {shifted:,} give the same conclusion, but are off by up to {largest:.1f}."
    return [sentence] * (len(analyses) > 0)


def _luck(of_table: pd.DataFrame, where: str) -> list[str]:
    noise = (of_table.synthetic_std_error / of_table.real_std_error).median() if len(of_table) else 0
    sentence = (
        f"With so few rows, the luck of the draw alone gives gaps of about {noise:.1f} standard errors. So "
        f"{where} can show a gross fault, but not that any one estimate is as close in other draws."
    )
    return [sentence] * bool(noise > NOTABLE_NOISE)


def agreement(
    concerns: list[Concern],
    of_table: pd.DataFrame,
    of_model: pd.DataFrame | None,
    further: Evidence | None = None,
    copies: int = 1,
) -> Answer:
    """The tables hold the verdicts on the synthetic rows that were given, and on many more of their model."""
    question, analyses = "Do analyses agree?", of_table if of_model is None else of_model
    where = "this table" if copies == 1 else f"these {copies} copies together"
    groups, further = dict(iter(analyses.groupby("verdict"))), further or Evidence([], False)
    kept = analyses.verdict.isin(verdicts.SAME_CONCLUSION).sum()
    tally = _tally(of_table, where) + _luck(of_table, where) + further.sentences
    if of_model is not None:
        tally += _tally(of_model, "many more rows from the model")
    there = "" if of_model is None else "In those rows, "
    differences = [there + summary(kind, groups[kind]) for kind in verdicts.DIFFERENCES if kind in groups]
    doubts = []
    if (noisy := groups.get(verdicts.NOISY)) is not None:
        doubts.append(
            f"For {len(noisy):,}, {'those' if there else 'the'} rows are too noisy to tell a fault from "
            f"the luck of the draw{examples(noisy, 1)}."
        )
    if of_model is not None and len(unlucky := of_table[~of_table.verdict.isin(verdicts.SAME_CONCLUSION)]):
        doubts.append(f"In {where}, {len(unlucky):,} came out differently{examples(unlucky, 1)}.")

    mend = (
        "Have the generator preserve the analyses that recipients need, or tell them which findings not to "
        "rely on. Any new finding must be confirmed on the real patients."
    )
    if concerns:
        return Answer(question, "bad", "No, not all of them.", _sentences(concerns) + tally, mend)
    if analyses.empty:
        reasons = [
            "Columns and survival curves look alike, but there was no effect or association to compare."
        ]
        return Answer(
            question,
            "doubtful",
            "There is too little to tell.",
            reasons,
            "Use a cohort with more events or columns.",
        )
    if differences:
        chance = ["A second sample of real patients could differ as much."]
        answer = "Most do, but some differ." if kept > len(analyses) / 2 else "Many differ."
        return Answer(question, "doubtful", answer, tally + differences + doubts + chance, mend)
    if further.is_doubtful:
        return Answer(
            question, "doubtful", "Less well beyond what calibration matches.", tally + doubts, mend
        )
    if doubts and of_model is None:
        more = "Evaluate again with the fitted model, or with a larger table, to have enough rows to tell."
        return Answer(question, "doubtful", "This table is too noisy to tell for some.", tally + doubts, more)
    several = "Give recipients several tables, so that luck averages out."
    if noisy is not None:
        return Answer(question, "doubtful", "Some are too noisy to tell.", tally + doubts, several)
    if of_table.verdict.isin(verdicts.DIFFERENCES).any() or (verdicts.apparent(of_table) == "reversed").any():
        return Answer(
            question, "doubtful", "With many rows, but not all in this table.", tally + doubts, several
        )
    if doubts:
        return Answer(question, "good", "Yes, apart from the luck of one draw.", tally + doubts, several)
    reasons = [*tally, "The columns, their tails and the survival curves are alike too."]
    next_step = "Recipients can explore the table. Any new finding must be confirmed on the real patients."
    return Answer(
        question, "good", "Yes, none that was tried is further off than chance explains.", reasons, next_step
    )


def possible_rows(possibility: Possibility, of_histories: bool = False, linked_rules: int = 0) -> Answer:
    question = "Are the rows possible?"
    if possibility.concerns:
        next_step = "Correct the generator and make a new table, or remove these rows and evaluate again."
        return Answer(
            question,
            "bad",
            "No, not all of them.",
            _sentences(possibility.concerns) + possibility.oddities,
            next_step,
        )
    scope = (
        "Only rules that the real rows clearly show were checked, so ask someone who knows the data whether "
        "whole rows make sense."
    )
    if possibility.oddities:
        reasons = [*possibility.oddities, "New real patients could bring as many surprises."]
        return Answer(
            question, "doubtful", "Probably, but a few are unusual.", reasons, f"Look at those rows. {scope}"
        )
    reasons = [
        "Every row has a valid follow-up time and status, and no column holds a value or label that a real "
        "patient could not have.",
        f"The real rows show {rules:,} {'rule' if rules == 1 else 'rules'} between columns, which the "
        "synthetic rows obey about as well."
        if (rules := len(possibility.rules))
        else "No rule between columns was found in the real rows.",
        "A search found no common kind of synthetic patient that the cohort lacks.",
    ]
    if of_histories:
        reasons.append(
            "Each patient's rows follow one another as the real ones do: nothing constant changes, nothing "
            "goes back that cannot, and no row comes after the end."
        )
    if linked_rules:
        reasons.append(
            f"The linked tables were checked against {linked_rules:,} rules of their own, such as that every "
            "row has a patient, and obey them about as well as the real ones."
        )
    return Answer(question, "good", "Yes, as far as was checked.", reasons, scope)


def _sentences(concerns: list[Concern]) -> list[str]:
    return [concern.sentence[0].upper() + concern.sentence[1:] for concern in concerns]
