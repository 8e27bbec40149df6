"""One analysis as data, and its name."""

from dataclasses import dataclass

from survdiff.cohort.outcome import Outcome
from survdiff.columns.codecs import Codec
from survdiff.findings.variables import Variable

# By family: the columns of its Cox model, whose last coefficient is the answer. An association has none.
WIDTHS = {
    "crude": 1,
    "censoring": 1,
    "subgroup": 1,
    "period": 1,
    "curve": 2,
    "adjusted": 2,
    "interaction": 3,
    "association": 0,
}


@dataclass(frozen=True)
class Analysis:
    """`first` and `second` are positions in a list of variables."""

    family: str
    cause: int  # 0 for censoring, and for an association
    first: int
    second: int = 0  # the other variable of a pair, or the one that defines a subgroup
    side: bool = True  # whether the subgroup's variable holds, or the period is the late one
    quarter: int = 2  # the periods part after so many quarters of the events

    def name(self, variables: list[Variable], codecs: list[Codec], outcome: Outcome) -> str:
        first, second = variables[self.first].name(codecs), variables[self.second].name(codecs, self.side)
        phrase = {
            "crude": f"effect of {first}",
            "censoring": f"censoring by {first}",
            "subgroup": f"effect of {first} where {second}",
            "period": f"{'very ' * (self.quarter != 2)}{'late' if self.side else 'early'} effect of {first}",
            "adjusted": f"effect of {first} adjusted for {second}",
            "curve": f"curve in {first}",
            "interaction": f"interaction of {first} with {second}",
            "association": f"association of {first} with {second}",
        }[self.family]
        if self.cause == 0 or len(outcome.causes) == 1:
            return phrase
        return f"{phrase}, for {codecs[outcome.event].show(outcome.causes[self.cause - 1][0])}"
