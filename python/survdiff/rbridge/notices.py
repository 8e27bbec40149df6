"""The core's errors and warnings, as data from which R makes its own."""

from typing import Any

from survdiff.errors import DataError, DataWarning

# These carry a whole sentence. Any other, such as a KeyError, needs its name to make sense.
_EXPLAINED = (ValueError, TypeError, OSError, RuntimeError, ImportError, Warning)


def notice(condition: Exception | str) -> dict[str, Any]:
    text = str(condition) if isinstance(condition, _EXPLAINED) else f"{type(condition).__name__}: {condition}"
    if isinstance(condition, OSError) and condition.filename:
        text = f"Cannot use the file {condition.filename}: {condition.strerror}. Check its path and rights."
    return {
        "text": text,
        "about_data": isinstance(condition, DataError | DataWarning),
        "missing_package": isinstance(condition, ImportError),
    }
