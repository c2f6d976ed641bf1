"""Values that stand in a label's place and are no class."""

import re
from collections.abc import Collection
from typing import NamedTuple

from larm.labels.matching import match_key
from larm.labels.values import Label

# As Excel, Google Sheets and LibreOffice write them, in the commoner languages.
_SPREADSHEET_ERROR = re.compile(
    r"#(n/[ad]( n/a|!)?|na|nv|н/д|getting_data|[¡¿]?[^\W\d]+(/0)?[!?])|err:5\d\d|-?1\.#(ind|qnan)"
)
_MISSING = {"nan", "-nan", "<na>", "nat", "null", "<null>", "(null)", "(blank)", r"\n"}
_MISSING |= {"unlabeled", "unlabelled"}
_DOUBTFUL = {"n/a", "?", "-"}
MARKS = -1, -9, -99, -100, -999, -9999  # of unlabelled rows, where the answers are numbers
_MARKS = {*map(str, MARKS)}
_NUMBER = re.compile(r"[-+]?\d+([.,]\d+)?")
_LANGUAGE_CODE = re.compile(r"[a-z]{2,3}([-_]\w+)*")
# "pos", "ham" and "no" have a code's shape too, so one of these must be there.
_LANGUAGES = re.compile(
    r"(en|zh|ja|ko|de|fr|es|ru|vi|th|pt|nl|pl|tr|sv|tl|eng|zho|cmn|yue|wuu|hak|cdo|hsn|jpn|kor|deu"
    r"|fra|rus|vie|tha|por|nld|ita|swe|hin|ara|tgl|msa)([-_]\w+)*"
)


class Placeholders(NamedTuple):
    sure: list[Label]
    doubtful: list[Label]  # They may as well be classes.


def find_placeholders(labels: Collection[Label]) -> Placeholders:
    """Each is judged by the other labels: "NA" and "None" are always classes."""
    keys = {label: match_key(label) for label in labels}
    suspects = {
        label: key
        for label, key in keys.items()
        if not key or key in _MISSING | _DOUBTFUL | _MARKS or _SPREADSHEET_ERROR.fullmatch(key)
    }
    others, found = set(keys.values()) - set(suspects.values()), Placeholders([], [])
    are_numbers = all(map(_NUMBER.fullmatch, others))
    for label, key in suspects.items():
        if not _is_class(key, others):
            is_doubtful = key in _DOUBTFUL or (key in _MARKS and are_numbers)
            (found.doubtful if is_doubtful else found.sure).append(label)
    return found


def _is_class(key: str, others: set[str]) -> bool:
    if key == "nan":  # Min Nan
        codes = [other for other in others if _LANGUAGE_CODE.fullmatch(other)]
        return len(codes) > 0.7 * len(others) and any(map(_LANGUAGES.fullmatch, codes))
    if key in _MARKS:
        numbers = [float(n.replace(",", ".")) for n in others if _NUMBER.fullmatch(n)]
        is_scale = bool(numbers) and (min(numbers) < 0 or max(numbers) == -float(key))
        return is_scale or len(others) < 2
    if key in ("?", "-"):  # Among other signs, as "+" or "!".
        return len(others) < 2 or not all(any(map(str.isalnum, other)) for other in others)
    return key in ("", "n/a") and len(others) < 2
