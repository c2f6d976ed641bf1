"""`larm.equalize_lengths`: take the shortcut out of any model's training set."""

from collections.abc import Iterable
from typing import Any

from larm.labels import check_count, encode
from larm.text.cropping import crop_to_shared_lengths
from larm.text.texts import as_texts
from larm.text.tokenizer import count_words


def equalize_lengths(texts: Iterable[str], labels: Iterable[Any]) -> list[str]:
    """The texts, in order, cropped so that every class has the same distribution of lengths.

    Train on them with the same labels. Leave the texts that you test and predict on as they are.
    """
    checked, codes = as_texts(texts), encode(labels)[1]
    check_count(len(codes), len(checked))
    return crop_to_shared_lengths(checked.strings(), count_words(checked), codes)
