"""The records of a cohort's rules."""

from survdiff.rules.arithmetic import OPERANDS, Node
from survdiff.rules.combinations import Combination, Condition
from survdiff.rules.cut_off import CutOff
from survdiff.rules.deadlines import Deadline
from survdiff.rules.derivations import Bands, Formula, Lookup
from survdiff.rules.orders import Order
from survdiff.rules.regions import RELATIONS, Bound, Region
from survdiff.rules.requirements import Equation, Requirement
from survdiff.rules.rule_set import Rules
from survdiff.storage.fields import FLAG, NUMBER, SHARE, TEXT, Either, Many, Maybe, Record, choice, number
from survdiff.storage.outcome_records import NUMBERS, OUTCOME, POSITION

# A tree is stored flat, with each node after its operands, so reading it needs no recursion.
NODES = Many(
    Record(
        "node", Node, operation=choice(*OPERANDS), column=Maybe(POSITION), numbers=Many(NUMBER, None, tuple)
    ),
    None,
    tuple,
)
DERIVATION = Either(
    Record("equation", Equation, target=POSITION, nodes=NODES),
    Record(
        "formula",
        Formula,
        kind=choice("sum", "product"),
        target=POSITION,
        sources=Many(POSITION),
        weights=NUMBERS,
        constant=NUMBER,
        tolerance=number(0),
        source_errors=NUMBERS,
        arithmetic_error=SHARE,
        violation_rate=SHARE,
    ),
    Record(
        "lookup",
        Lookup,
        target=POSITION,
        source=POSITION,
        keys=NUMBERS,
        results=NUMBERS,
        violation_rate=SHARE,
    ),
    Record(
        "bands", Bands, target=POSITION, source=POSITION, cuts=NUMBERS, results=NUMBERS, violation_rate=SHARE
    ),
)
ORDER = Record("order", Order, smaller=POSITION, larger=POSITION, moves_larger=FLAG, violation_rate=SHARE)
DEADLINE = Record(
    "deadline",
    Deadline,
    date=POSITION,
    start=POSITION,
    time=Maybe(POSITION),
    unit=number(0),
    offset=NUMBER,
    step=number(0),
    violation_rate=SHARE,
)
CUT_OFF = Record(
    "cut_off",
    CutOff,
    outcome=OUTCOME,
    start=POSITION,
    unit=NUMBER,
    limit=NUMBER,
    step=number(0),
    censors=FLAG,
    censors_alone=FLAG,
    arithmetic_error=SHARE,
    violation_rate=SHARE,
)
CONDITION = Record(
    "condition",
    Condition,
    column=POSITION,
    kind=choice("among", "other", "missing", "recorded"),
    values=Many(NUMBER, None, tuple),
)
BOUND = Record(
    "bound",
    Bound,
    columns=Many(POSITION, None, tuple),
    weights=Many(NUMBER, None, tuple),
    relation=choice(*RELATIONS),
    cut=NUMBER,
    tolerance=number(0),
)
REGION = Record(
    "region", Region, conditions=Many(Either(CONDITION, BOUND), None, tuple), mended=Maybe(POSITION)
)
RULES = Record(
    "rules",
    Rules,
    derivations=Many(DERIVATION),
    orders=Many(ORDER),
    deadlines=Many(DEADLINE),
    cut_off=Maybe(CUT_OFF),
    regions=Many(REGION),
    required=Many(Record("requirement", Requirement, text=TEXT, nodes=NODES)),
    combinations=Many(
        Record("combination", Combination, first=CONDITION, second=CONDITION, violation_rate=SHARE)
    ),
)
