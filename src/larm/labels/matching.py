"""When two spellings are one label."""

import difflib
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable

from larm.errors import InputError
from larm.labels.values import Label, without_point

LABEL_PREFIX = "__label__"  # fastText's
_INVISIBLE = dict.fromkeys(map(ord, "\u200b\u200e\u200f\u2060\ufeff"), " ")
_QUOTES = "\"'`“”„‘’‚«»‹›「」『』"
# Marks count only in pairs, and around something else: A* is no A, and ** is a rating.
_WRAPPED = re.compile(rf"[{_QUOTES}](.+)[{_QUOTES}]|\*+([^*].*?)\*+|_+([^_].*?)_+")
_FULL_STOP = re.compile(r"(.*[^.。])[.。]")
_PLUS = re.compile(r"^\+(?=[\d.]+$)")
_LONGEST = 200  # A longer label is a text, and is taken as it is.


def bare(name: str) -> str:
    """Without the spaces, quotes, emphasis and full stop that people and models put around it."""
    name = " ".join(name.translate(_INVISIBLE).split())
    while len(name) < _LONGEST and (
        found := _FULL_STOP.fullmatch(name) or _WRAPPED.fullmatch(name)
    ):
        name = found[found.lastindex or 0].strip()
    return name


def match_key(label: object) -> str:
    """What all spellings of a label share. 1 and 1.0 are one label, but "01" is another."""
    name = bare(unicodedata.normalize("NFKC", str(label))).removeprefix(LABEL_PREFIX)
    name = without_point(_PLUS.sub("", name.casefold().replace("\u2212", "-")))
    return "0" if name == "-0" else name  # Rounding gives -0.0.


class LabelMatcher:
    """Finds a label among classes although a person, a file or a model has respelt it."""

    def __init__(self, classes: Iterable[Label]) -> None:
        self._classes = list(classes)
        self._exact = {_name(label): at for at, label in enumerate(self._classes)}
        keys = [match_key(label) for label in self._classes]
        counts = Counter(keys)  # Classes kept apart, as "us" and "US", match only exactly.
        self._loose = {key: at for at, key in enumerate(keys) if counts[key] == 1}
        self._loose |= {str(int(b)): at for at, b in enumerate(self._classes) if type(b) is bool}

    def position(self, label: object) -> int | None:
        for name in (_name(label), _name(label).removeprefix(LABEL_PREFIX)):
            if name in self._exact:
                return self._exact[name]
        return self._loose.get(match_key(label))

    def require(self, label: object, what: str = "the model has no label") -> int:
        """For a label that a user has named."""
        if (position := self.position(label)) is None:
            names = {match_key(name): name for name in self._classes}
            nearest = [
                names[key] for key in difflib.get_close_matches(match_key(label), names, 5, 0)
            ]
            raise InputError(f"{what} {label!r}: the nearest are {nearest}")
        return position


def _name(label: object) -> str:
    return unicodedata.normalize("NFC", str(label))
