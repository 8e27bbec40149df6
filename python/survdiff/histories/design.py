"""What a study's design fixes of its rows' times: planned lengths, and a visit that closes follow-up."""

from dataclasses import dataclass, field

import numpy as np

from survdiff.cohort.cohort import Cohort
from survdiff.cohort.timeline import Timeline
from survdiff.columns.codecs import Codec
from survdiff.limits import SMALLEST_GROUP
from survdiff.rules.rule import MOST_DIGITS, is_clear, shown
from survdiff.survival.follow_up import ROUNDING_ERROR

MOST_LISTED = 6  # lengths in a sentence


@dataclass(frozen=True)
class Design:
    lengths: list[float] = field(default_factory=list)  # of the rows in turn; the last one repeats
    to_the_end: bool = False  # whether planned rows go on for as long as follow-up does
    closed: list[int] = field(default_factory=list)  # the final causes, 0 for none, that come with a visit

    def length_of(self, number: np.ndarray) -> np.ndarray:
        return np.take(self.lengths, number.astype(int), mode="clip")

    def sentences(self, timeline: Timeline, codecs: list[Codec]) -> list[str]:
        outcome, found = timeline.outcome, []
        if self.lengths:
            *early, then = (
                shown(codecs[timeline.start], length).removesuffix(".0") for length in self.lengths
            )
            listed = ", ".join(early[:MOST_LISTED]) + " and so on" * (len(early) > MOST_LISTED)
            step = f"{listed} in turn, and then {then}" if early else then
            what = f"{codecs[timeline.start].name} goes up by {step} from visit to visit"
            what = f"Rows last for {step}" if timeline.visit is None else what
            found.append(f"{what}{', until follow-up ends' * self.to_the_end}.")
        if self.closed:
            status, codes = codecs[outcome.event], [outcome.censored, *outcome.causes]
            labels = " or ".join(shown(status, code) for cause in self.closed for code in codes[cause])
            where = f" where {status.name} is {labels}" * (len(self.closed) < len(codes))
            found.append(
                f"The last visit is at {codecs[outcome.time].name}{where}, unless censor_at ends follow-up "
                "between visits."
            )
        return found


def find_design(histories: Cohort, timeline: Timeline, may_be_planned: bool) -> Design:
    start, stop, inner = histories.rows[:, timeline.start], timeline.stops(histories), ~histories.is_last
    final, end = timeline.causes(histories)[histories.last], stop[histories.last]
    missed, closed = start[histories.last] < end, []
    for cause in np.unique(final).tolist():
        count = int((final == cause).sum())
        # Were it a matter of chance, no more than every other patient would have such a visit.
        if is_clear(int(missed[final == cause].sum()), count, count / 2, 1):
            closed.append(cause)
    if closed and is_clear(int(missed.sum()), len(missed), len(missed) / 2, 1):
        closed = list(range(len(timeline.outcome.causes) + 1))

    length, closing = stop - start, (np.isin(final, closed)[histories.owner] & (stop == end[histories.owner]))
    planned = inner & ~closing
    lengths: list[float] = []
    while may_be_planned and (rows := planned & (histories.number == len(lengths))).sum() >= SMALLEST_GROUP:
        lengths.append(float(f"{np.sort(length[rows])[rows.sum() // 2]:.{MOST_DIGITS}g}"))
    while len(lengths) > 1 and lengths[-1] == lengths[-2]:
        lengths.pop()
    if not lengths:
        return Design(closed=closed)
    wanted = Design(lengths).length_of(histories.number)
    off = ~np.isclose(length, wanted, ROUNDING_ERROR, 0)
    judged = histories.patients_with(planned)
    if not is_clear(histories.patients_with(planned & off), judged, judged / 2, 1):
        return Design(closed=closed)
    overdue = histories.patients_with(~planned & off & (length > wanted))
    return Design(lengths, is_clear(overdue, len(histories), len(histories) / 2, 1), closed)
