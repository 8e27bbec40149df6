"""What the peers need in order to import today. None of it changes their arithmetic."""

import importlib.abc
import importlib.machinery
import sys
from types import ModuleType
from unittest.mock import MagicMock

import pandas as pd

# synthcity imports these at the top of its modules, but uses them only for images and time series.
UNUSED = ("monai", "torchvision", "tsai")


class Placeholders(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    def find_spec(self, name: str, *_: object) -> importlib.machinery.ModuleSpec | None:
        unused = name.partition(".")[0] in UNUSED
        return importlib.machinery.ModuleSpec(name, self, is_package=True) if unused else None

    def create_module(self, spec: importlib.machinery.ModuleSpec) -> ModuleType:
        return MagicMock(__path__=[], __spec__=spec)

    def exec_module(self, module: ModuleType) -> None:
        pass


def patch() -> None:
    # opacus imports torch's compiler, which must not take a placeholder for the real torchvision.
    import opacus  # noqa: F401

    sys.meta_path.append(Placeholders())
    pd.Series.iteritems = pd.Series.items  # for libraries that predate pandas 2
