"""All that a model knows of its histories, but the weights."""

from dataclasses import dataclass, replace

from survdiff.cohort.histories import Timeline
from survdiff.columns.codecs import Codec
from survdiff.histories.marks import Marks
from survdiff.histories.moves import Moves
from survdiff.histories.promises import Promises
from survdiff.histories.rhythm import Rhythm
from survdiff.histories.tracks import Track
from survdiff.rules.book import Rules


@dataclass(frozen=True)
class Resting:
    """What a closing column holds in a row that is cut short."""

    column: int
    value: float | None


@dataclass(frozen=True)
class CoursePlan:
    """A row is drawn in this order: its `opening` columns, its stop, and its `closing` columns.

    The patient's own row holds the constant columns, the first row's opening ones and the last row's closing
    ones. In a table of intervals, the status is the first closing column, and any time off risk the last.
    """

    marks: Marks
    opening: list[Track]
    closing: list[Track]
    resting: list[Resting]
    rhythm: Rhythm
    moves: Moves
    promises: Promises
    rules: Rules
    row_identifiers: list[int]
    rows: int  # of the cohort, roughly

    @property
    def timeline(self) -> Timeline:
        return self.marks.timeline

    @property
    def tracks(self) -> list[Track]:
        return self.opening + self.closing

    @property
    def varying(self) -> list[int]:
        own = {self.timeline.start, *self.marks.ending, *(track.position for track in self.tracks)}
        return sorted(j for j in own if j < self.marks.width)

    def sentences(self, codecs: list[Codec]) -> list[str]:
        codecs = self.marks.codecs(codecs)
        of_tracks = filter(None, (track.sentence(codecs) for track in self.tracks))
        listed = [rule for rule in self.rules.combinations if rule.first.column not in self.marks.met]
        rules = replace(self.rules, combinations=listed)
        return [*of_tracks, *self.promises.sentences(self.marks, codecs), *rules.sentences(codecs)]
