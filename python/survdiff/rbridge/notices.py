"""The core's errors and warnings, in the words of the R interface."""

import re
from typing import Any

from survdiff.errors import DataError, DataWarning

_R_WORDS = {"in given": "in newdata", "given or": "newdata or", "True": "TRUE", "False": "FALSE"}
# Quoted text comes first, so that users' own names and values are passed over.
_QUOTED = r"""(?<!\w)(['"])(?:\\.|[^\\])*?\1"""
_QUOTED_OR_WORD = re.compile(rf"{_QUOTED}|\b(?:{'|'.join(_R_WORDS)})\b")

# These carry a whole sentence. Any other, such as a KeyError, needs its name to make sense.
_EXPLAINED = (ValueError, TypeError, OSError, RuntimeError, ImportError, Warning)


def notice(condition: Exception | str) -> dict[str, Any]:
    text = str(condition) if isinstance(condition, _EXPLAINED) else f"{type(condition).__name__}: {condition}"
    return {
        "text": _QUOTED_OR_WORD.sub(lambda match: _R_WORDS.get(match[0], match[0]), text),
        "about_data": isinstance(condition, DataError | DataWarning),
        "missing_package": isinstance(condition, ImportError),
    }
