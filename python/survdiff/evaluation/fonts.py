"""Installed fonts for the scripts that matplotlib's own font lacks, such as Chinese."""

import contextlib
import functools

import matplotlib
from matplotlib import font_manager


def families_for(text: str) -> list[str]:
    """The usual families, then any that cover more of `text`. Matplotlib tries them in turn for each
    letter.
    """
    return [*matplotlib.rcParams["font.family"], *_covering(frozenset(map(ord, filter(str.isalpha, text))))]


@functools.lru_cache(8)
def _covering(letters: frozenset[int]) -> list[str]:
    missing, families = letters - _letters_of(font_manager.findfont(font_manager.FontProperties())), []
    for font in font_manager.fontManager.ttflist:
        # The last resort has a placeholder for every letter.
        if missing and not font.name.replace(" ", "").lstrip(".").startswith("LastResort"):
            with contextlib.suppress(OSError, RuntimeError):
                if covered := missing & _letters_of(font.fname):
                    missing -= covered
                    families.append(font.name)
    return families


def _letters_of(path: str) -> frozenset[int]:
    return frozenset(font_manager.get_font(path).get_charmap())
