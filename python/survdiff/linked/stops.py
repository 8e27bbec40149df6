"""The column that says when an event stopped, and how long events last."""

import numpy as np
import pandas as pd

from survdiff.columns.codecs import Codec
from survdiff.limits import SMALLEST_GROUP
from survdiff.linked.margins import count_patients, learn_margin
from survdiff.linked.reading import SLACK
from survdiff.linked.rows import Operand, Rows
from survdiff.linked.steps import Apart, Duration, Stop
from survdiff.perturbation import perturbed_counts
from survdiff.rules.rule import fewest_expected

OWN_DURATION_FROM = 30  # patients with a term that stopped; with fewer, its own margin would be mostly noise
ABUTTING = 0.5  # of rows; fewer meet the next by chance, and are drawn so
ORDERED, WITHIN = 0.99, 0.75  # of a stop's rows: not before the start, and not after follow-up


def find_stop(rows: Rows, start: int, candidates: list[int], codecs: list[Codec]) -> int | None:
    """A column of the start's type that lies between it and the end of follow-up, and rises with it."""
    for j in candidates:
        lengths = rows.values[:, j] - rows.values[:, start]
        known = ~np.isnan(lengths)
        if codecs[j].kind != codecs[start].kind or count_patients(rows.owner[known]) < SMALLEST_GROUP:
            continue
        lengths, clock, room = lengths[known], rows.clock[known], rows[Operand("remaining")][known]
        if np.mean(lengths >= 0) >= ORDERED and np.mean(lengths <= room + SLACK) >= WITHIN:
            ranks = pd.DataFrame({"start": clock, "stop": clock + lengths}).corr("spearman").to_numpy()
            if codecs[j].kind == "date" or ranks[0, 1] > 0.2:
                return j
    return None


def learn_stop(
    rows: Rows, target: int, start: int, term: int | None, whole: bool, rng: np.random.Generator
) -> Stop:
    """A column of `whole` numbers cannot hold a missing stop."""
    lengths, room = (rows.values[:, target] - rows.values[:, start]).round(9), rows[Operand("remaining")]
    # Where every row has a stop and many lie at the very end of follow-up, those were cut there.
    at_end, day_before = (np.abs(room - lengths - gap) <= SLACK for gap in (0, 1))
    cut = count_patients(rows.owner[at_end]) >= SMALLEST_GROUP + 2 * day_before.sum()
    open_ended = bool(np.isnan(lengths).any()) or not (cut or whole)
    stopped = (lengths >= 0) & (lengths <= room + (SLACK if open_ended else -SLACK))
    if count_patients(rows.owner[stopped]) < SMALLEST_GROUP:
        stopped = ~np.isnan(lengths)

    def duration(code: float | None, own: np.ndarray) -> Duration:
        # Each length stands also for those that follow-up was too short to show.
        seen = own & stopped
        weights = own.sum() / (own.sum() - np.searchsorted(np.sort(room[own]), lengths[seen])).clip(1)
        weights = weights.clip(max=max(own.sum() / SMALLEST_GROUP**2, 1))
        endless = max(own.sum() - weights.sum(), 0)
        endless, ending = perturbed_counts(
            np.array([endless * (endless >= SMALLEST_GROUP), weights.sum()]), rng
        )
        margin = learn_margin(lengths[seen].clip(0), rows.owner[seen], rng, weights)
        return Duration(code, margin, float(endless / (endless + ending)))

    durations = [duration(None, np.ones(len(room), bool))]
    for code in [] if term is None else np.unique(rows.values[stopped, term]).tolist():
        own = rows.values[:, term] == code
        if count_patients(rows.owner[own & stopped]) >= OWN_DURATION_FROM:
            durations.append(duration(code, own))
    return Stop(target, start, term, durations, open_ended, _find_apart(rows, lengths, term, rng))


def _find_apart(rows: Rows, lengths: np.ndarray, term: int | None, rng: np.random.Generator) -> Apart | None:
    """If no two real rows overlap, and many would with one another's lengths."""
    lengths = np.nan_to_num(lengths, nan=np.inf)
    for by_term in (False, True)[: 1 + (term is not None)]:
        room = Apart(by_term, 0.0, 0.0).room(rows, term)
        followed = np.isfinite(room)
        gaps = (room[followed] - lengths[followed]).round(9)
        by_chance = count_patients(rows.owner[rng.permutation(lengths) > room + SLACK])
        if by_chance >= fewest_expected(2) and (gaps >= 0).all():
            gap = float(gaps.min() >= 1)
            abutting = round(float(np.mean(gaps == gap)), 1)
            return Apart(by_term, gap, abutting * (abutting >= ABUTTING))
    return None
