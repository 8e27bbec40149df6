"""Gather a table's faults, so that one error can list them all."""

from collections.abc import Iterator
from contextlib import contextmanager

from survdiff.errors import DataError

MOST_LISTED = 50  # so that a wide table's error still fits on a few screens


class Faults:
    def __init__(self) -> None:
        self.messages: list[str] = []

    @contextmanager
    def noted(self) -> Iterator[None]:
        """A `DataError` ends the block, and waits for `refuse`."""
        try:
            yield
        except DataError as error:
            self.messages.append(str(error))

    def refuse(self) -> None:
        if self.messages:
            raise DataError(in_one_message(self.messages))


def in_one_message(faults: list[str]) -> str:
    if len(faults) == 1:
        return faults[0]
    lines = [f"The table has {len(faults)} faults:"]
    lines += ["- " + fault.replace("\n", "\n  ") for fault in faults[:MOST_LISTED]]
    if rest := faults[MOST_LISTED:]:
        lines.append(f"- And {len(rest)} more, such as: {rest[0]}")
    return "\n".join(lines)
