"""`larm.equalize_lengths`: take the shortcut out of any model's training set."""

from collections.abc import Iterable
from typing import Any

from larm.labels import LabelSets, check_count, cleaned
from larm.text.cropping import crop_to_shared_lengths
from larm.text.texts import as_texts
from larm.text.tokenizer import count_words


def equalize_lengths(texts: Iterable[str], labels: Iterable[Any]) -> list[str]:
    """The texts, in order, cropped so that every class has the same distribution of lengths.

    Train on them with the same labels. Leave the texts that you test and predict on as they are.
    """
    checked, given = as_texts(texts), LabelSets.of(labels)
    check_count(len(given), len(checked))
    (sets, rows), every = cleaned(given), checked.strings()
    labelled = checked[rows]  # A text without a label stays as it is.
    cropped = crop_to_shared_lengths(labelled.strings(), count_words(labelled), sets.single)
    for row, text in zip(rows.tolist(), cropped, strict=True):
        every[row] = text
    return every
