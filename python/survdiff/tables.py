"""The classes that pickles of format 1 name inside a `Privacy`, which rebuilds its own."""

import sys


class _Discarded:
    """Takes whatever state the pickle holds."""


Codec = Domain = Precision = _Discarded

for _former in ("codecs", "domains", "scales"):
    sys.modules[f"{__name__}.{_former}"] = sys.modules[__name__]
