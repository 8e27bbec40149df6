"""What a name or a label sounds like. R reads the same patterns, so the two languages warn alike.

The patterns for a status expect plain words, without digits or punctuation.
A sound never decides how a column is read. It only draws a warning, or orders a suggestion.
"""

import json
import re
from importlib import resources

_PATTERNS = json.loads(resources.files(__package__).joinpath("vocabulary.json").read_text("utf-8"))


def sounds_like(kind: str, text: object) -> bool:
    """`kind` is a key of `vocabulary.json`."""
    return re.search(_PATTERNS[kind], str(text).strip(), re.IGNORECASE) is not None
