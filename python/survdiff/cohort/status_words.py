"""What a status column's name and values say of themselves. This never decides how the column is read."""

import re
from collections.abc import Sequence
from enum import Enum, auto

from survdiff.columns.vocabulary import sounds_like


class Meaning(Enum):
    EVENT = auto()
    CENSORED = auto()
    LEFT = auto()  # a usual reason for censoring, though some studies are about it


def words(text: object) -> str:
    """Lower-case words, from such as "1:DECEASED", "is_alive" and "DiseaseFree"."""
    parted = re.sub(r"(?<=[a-z])(?=[A-Z][a-z])", " ", str(text))
    return " ".join(re.findall(r"[^\W\d_]+", parted)).lower()


def meanings(name: object, labels: Sequence[object]) -> list[Meaning | None]:
    """One for each label: None where it says nothing, or says both."""
    if any(found := _of_flags(words(name), labels)):
        return found
    said = [words(label) for label in labels]
    # Beside a level that is called censored, withdrawal was set apart on purpose, as from a waiting list.
    set_apart = "censored" in said
    return [
        Meaning.LEFT
        if sounds_like("loss_label", text) or (sounds_like("withdrawal_label", text) and not set_apart)
        else _of_words(text)
        for text in said
    ]


def is_doubtful_name(name: object) -> bool:
    """Under `cens` or `censor`, published cohorts code an event as 1 at least as often as 0."""
    return sounds_like("doubtful_flag_name", words(name))


def _of_words(text: str) -> Meaning | None:
    event, censored = sounds_like("event_label", text), sounds_like("censored_label", text)
    if sounds_like("exit_label", text):
        return None
    if sounds_like("negation", text):
        if text.endswith(("not censored", "non censored", "not alive", "non survivor")):
            return Meaning.EVENT
        # "Died without relapse" begins with its event, and "relapse free" and "no relapse" have none.
        before = re.split(r"\b(?:no|not|non|never|without)\b|\b\w+ free\b", text)[0]
        if sounds_like("event_label", before):
            return None if sounds_like("censored_label", before) else Meaning.EVENT
        return Meaning.CENSORED if event or censored else None
    return None if event == censored else Meaning.EVENT if event else Meaning.CENSORED


def _of_flags(name: str, labels: Sequence[object]) -> list[Meaning | None]:
    """Yes, no, 1 and 0 take their meaning from the column's name."""
    numbers = [_number(label) for label in labels]
    if sounds_like("adam_flag_name", name) and None not in numbers:
        # In CDISC's ADaM, each positive code is a reason for censoring.
        return [Meaning.CENSORED if number else Meaning.EVENT for number in numbers]
    in_words = [sounds_like("yes_label", label) or sounds_like("no_label", label) for label in labels]
    if not all(worded or number in (0, 1) for worded, number in zip(in_words, numbers, strict=True)):
        return []
    if sounds_like("adam_flag_name", name):
        of_yes: Meaning | None = Meaning.CENSORED
    elif is_doubtful_name(name):
        of_yes = Meaning.CENSORED if set(numbers) == {None} else None
    elif re.search(r"\bfree\b", name):
        of_yes = None  # "relapse-free status" names an endpoint, and its 1 is a relapse as a rule
    else:
        plain_numbers = not any(isinstance(label, str | bool) for label in labels)
        of_yes = _of_words(name) or (None if plain_numbers else Meaning.EVENT)
    if of_yes is None:
        return []
    of_no = Meaning.CENSORED if of_yes is Meaning.EVENT else Meaning.EVENT
    return [
        of_yes if number == 1 or sounds_like("yes_label", label) else of_no
        for label, number in zip(labels, numbers, strict=True)
    ]


def _number(label: object) -> float | None:
    text = {"true": "1", "false": "0"}.get(str(label).strip().lower(), str(label).strip())
    return float(text) if re.fullmatch(r"\d+(\.0*)?", text) else None
