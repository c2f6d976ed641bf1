"""Which classes to learn. Labels that would give a wrong model are refused here."""

import re
from collections import Counter
from collections.abc import Set
from typing import Any

from larm.arrays import Array, Ints
from larm.errors import InputError, warn
from larm.labels import Cleaning, Label, LabelSets, check_class_count, listed, one_column
from larm.labels.joined import printed_list, refuse_joined
from larm.labels.placeholders import find_placeholders

_FRACTION, _WHOLE = (
    re.compile(r"[-+]?\d*[.,]\d*[1-9]\d*(e[-+]?\d+)?"),
    re.compile(r"[-+]?\d+([.,]0+)?"),
)
_MANY_FRACTIONS = 20
_FEW_ROWS = 2


def settle_classes(
    counts: Counter[Label], stated: Any, are_lists: bool, missing: int = 0
) -> Cleaning:
    """From how often each label is used. Classes that the user states are taken on trust."""
    if stated is not None:
        cleaning = _stated(counts, stated)
    else:
        _refuse_fractions(counts)
        _refuse_doubtful(counts)
        cleaning = Cleaning.of(counts)
        if len(cleaning.classes):
            check_class_count(cleaning.classes.tolist(), counts.total())
    if not are_lists:
        _refuse_joined(counts, cleaning, is_stated=stated is not None)
    elif stated is None:
        refuse_joined(counts, are_lists=True)
    cleaning.announce(counts, missing)
    return cleaning


def check_variety(classes: Array, counts: Ints, rows: int) -> None:
    present = classes[counts > 0].tolist()
    if len(present) < 2:
        found = f"only one class, {present[0]!r}" if present else "no label"
        hint = ". Give the texts without it a label too" if 0 < counts.sum() < rows else ""
        raise InputError(f"there is {found}: training needs texts of two or more classes{hint}")
    if (counts[counts > 0] == rows).all():
        raise InputError(f"every text has the same labels, {present!r:.80}: nothing can be learnt")


def warn_of_rare_classes(classes: Array, counts: Ints) -> None:
    rare = classes[(counts > 0) & (counts <= _FEW_ROWS)].tolist()
    is_toy = counts.max() <= _FEW_ROWS and len(classes) == 2  # as in a first example
    if rare and not is_toy:
        named = ", ".join(f"{label!r:.40}" for label in rare[:10])
        warn(f"{len(rare):,} classes have only one or two rows, too few to learn well: {named}")


def _stated(counts: Counter[Label], given: Any) -> Cleaning:
    stated = LabelSets.of([*given] if isinstance(given, Set) else one_column(given, "classes"))
    if stated.are_lists or len(stated.classes) < max(len(stated), 2):
        raise InputError(f"classes must be two or more different labels, not {given!r:.80}")
    cleaning = Cleaning.stated(counts, stated.classes)
    others = [label for label, name in cleaning.class_of.items() if name is None]
    unused = sorted(set(stated.classes.tolist()) - set(cleaning.class_of.values()))
    sure, doubtful = find_placeholders(counts)
    if unused and (strangers := [label for label in others if label not in (*sure, *doubtful)]):
        raise InputError(
            f"no row has the class {unused[0]!r}, and some have other labels, "
            f"{listed({repr(n): counts[n] for n in strangers})}: check classes (--classes)"
        )
    if unused:
        warn(f"no row has the class {unused[0]!r}, so the model will not learn it")
    found = [label for label in counts if cleaning.class_of[label] is not None]
    if not unused and str not in set(map(type, found)):  # A flag can give numbers only as strings.
        return Cleaning.stated(counts, LabelSets.of(found).classes)
    return cleaning


def _refuse_joined(counts: Counter[Label], cleaning: Cleaning, is_stated: bool) -> None:
    """Where the classes are stated, such rows would be skipped; else they would be classes."""
    suspects = {n: c for n, c in counts.items() if (cleaning.class_of[n] is None) == is_stated}
    refuse_joined(Counter(suspects), cleaning.classes.tolist())
    if lists := [n for n in suspects if isinstance(n, str) and len(printed_list(n) or ()) > 1]:
        raise InputError(
            f"labels such as {lists[0]!r:.60} look like lists that were saved as text: give real "
            "lists, as ast.literal_eval makes them. If each is one class, state the classes"
        )


def _refuse_doubtful(counts: Counter[Label]) -> None:
    sure, doubtful = find_placeholders(counts)
    if doubtful:
        others = Cleaning.of(
            Counter({n: c for n, c in counts.items() if n not in (*sure, *doubtful)})
        )
        flags = " ".join(f"--classes {label!r:.40}" for label in others.classes[:10].tolist())
        raise InputError(
            f"{counts[doubtful[0]]:,} rows have the label {doubtful[0]!r}, which may be a class "
            f"or mark rows without a label. State the classes, with classes= or as in {flags}"
            f"{' ...' * (len(others.classes) > 10)}: that skips those rows, and adding "
            f"--classes={doubtful[0]!r} keeps them"
        )


def _refuse_fractions(counts: Counter[Label]) -> None:
    fractions = [label for label in counts if _FRACTION.fullmatch(str(label))]
    numbers = len(fractions) + sum(bool(_WHOLE.fullmatch(str(label))) for label in counts)
    if len(fractions) > _MANY_FRACTIONS and numbers > 0.9 * len(counts):
        raise InputError(
            f"the labels are {numbers:,} different numbers, such as {fractions[0]}. To learn them "
            "as a score, name their column with --score, or use larm.Regressor. If they are "
            "classes, state them with classes= (--classes)"
        )
