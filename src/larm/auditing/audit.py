"""`larm.audit`: two separate questions, about the data and about a model."""

import copy
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np

from larm.arrays import Array, Floats, Ints
from larm.auditing.calls import MAX_CALLS, Calls
from larm.auditing.data_question import could_matter, examine_data
from larm.auditing.label_set_question import examine_set_model
from larm.auditing.label_sets import LabelSets, as_sets
from larm.auditing.model_question import examine_model
from larm.auditing.pairs.sections import pairs_report
from larm.auditing.sections import audit_report
from larm.auditing.subject import Subject
from larm.auditing.wording import describe_data, describe_model, remedy, what_length_tells
from larm.errors import InputError, warn
from larm.files import PathLike
from larm.labels import check_count, encode_any, is_list, one_column
from larm.report.document import Report
from larm.tasks import Progress, silent
from larm.text.texts import Texts, as_texts
from larm.text.tokenizer import count_words

_MOST_GROUPS = 200
_ROWS_TO_WARN_ON, _LABELS_TO_WARN_ON = 100_000, 100


@dataclass(frozen=True, eq=False, repr=False)
class Audit:
    """The findings of `larm.audit` or `larm.audit_pairs`. Printing it gives them in words."""

    _results: dict[str, Any]
    _lengths: Floats | Ints
    _labels: Array

    def to_dict(self) -> dict[str, Any]:
        """All findings and evidence, as `larm audit --json` prints them."""
        return copy.deepcopy(self._results)

    def save(self, path: PathLike) -> None:
        """Write a report as one self-contained HTML file."""
        from larm.report.html import save_html

        save_html(report_of(self), path)

    def __repr__(self) -> str:
        parts = (self._results[question] for question in ("data", "model"))
        return "\n".join(f"{part['summary']} {part['next_step']}" for part in parts if part)


def report_of(found: Audit) -> Report:
    report = pairs_report if "longer_wins" in found._results["data"] else audit_report
    return report(found._results, found._lengths, found._labels)


def audit(
    texts: Iterable[str],
    labels: Iterable[Any],
    model: Any = None,
    *,
    length: str | Iterable[float] = "words",
    by: Iterable[Any] | None = None,
    max_calls: int = MAX_CALLS,
    random_state: int = 0,
) -> Audit:
    """Ask whether length predicts the label in this data, and whether a model relies on length.

    Args:
        texts: Texts that the model was not trained on.
        labels: One for each text, or a list of them for each.
        model: A larm model, a scikit-learn estimator, a fastText model, a Hugging Face pipeline,
            or a function from a list of texts to their labels. None audits the data alone.
        length: For the data: "words", "characters", or a number for each text.
        by: A group for each text. The data question is then also answered within each group.
        max_calls: The most texts that the model is given.
        random_state: The same seed gives the same audit.
    """
    unit = length if isinstance(length, str) else str(getattr(length, "name", None) or "length")
    numbers = None if isinstance(length, str) else length
    return run_audit(texts, labels, model, unit, numbers, by, max_calls, random_state, silent)


def warn_if_length_predicts(texts: list[str], labels: list[Any]) -> None:
    """The work grows with rows times labels, so it looks at a sample, and the commonest labels."""
    rows = np.random.default_rng(0).permutation(len(texts))[:_ROWS_TO_WARN_ON]
    sample, are_lists = [(texts[at], labels[at]) for at in sorted(rows)], is_list(labels[0])
    counts = Counter(chain.from_iterable(own if are_lists else [own] for _, own in sample))
    common = {label for label, count in counts.most_common(_LABELS_TO_WARN_ON) if count > 1}
    if len(common) < 2:
        return
    if are_lists:
        sample = [(text, common.intersection(own)) for text, own in sample]
    else:
        sample = [(text, own) for text, own in sample if own in common]
    data = audit(*zip(*sample, strict=True)).to_dict()["data"]
    if could_matter(data):
        risk = "The model may learn that, and fail when lengths change."
        warn(f"{what_length_tells(data)} {risk} To prevent it, {remedy(data)}.")


def run_audit(
    given_texts: Any,
    given_labels: Any,
    model: Any,
    unit: str,
    numbers: Any,
    by: Any,
    max_calls: int,
    seed: int,
    progress: Progress,
) -> Audit:
    texts, (class_array, labels) = as_texts(given_texts), _encoded(given_labels)
    classes, calls = class_array.tolist(), Calls(max_calls)
    check_count(len(labels), len(texts))
    are_sets = isinstance(labels, LabelSets)
    if len(classes) < (1 if are_sets else 2):
        what = (
            f"only one class, {classes[0]!r}" if classes else "no label" if len(texts) else "no row"
        )
        raise InputError(f"there is {what}: an audit needs texts of two or more classes")
    lengths = counted_lengths(unit, texts) if numbers is None else _checked(numbers, texts)
    data = examine_data(lengths, labels, classes, seed) | {"unit": unit}
    data["groups"] = [
        {"group": group, **examine_data(lengths[rows], labels[rows], classes, seed)}
        for group, rows in split_into_groups(by, len(texts))
    ]
    results = {"data": data | describe_data(data), "model": None}
    if model is not None:
        subject, words = Subject(model, classes, calls, are_sets), count_words(texts)
        examine: Any = examine_set_model if are_sets else examine_model
        found = examine(subject, texts.strings(), words, labels, classes, seed, progress)
        results["model"] = found | describe_model(found, data)
    if isinstance(labels, LabelSets):
        named = [frozenset(classes[at] for at in own) for own in labels.sets]
        return Audit(results, lengths, np.array(named, object))
    return Audit(results, lengths, class_array[labels])


def _encoded(given: Any) -> tuple[Array, Ints | LabelSets]:
    classes, labels = encode_any(given)
    return classes, as_sets(labels) if labels.ndim > 1 else labels


def counted_lengths(unit: str, texts: Texts) -> Ints:
    if unit not in ("words", "characters"):
        raise InputError(f'length must be "words", "characters" or numbers, not {unit!r}')
    return count_words(texts) if unit == "words" else np.array([*map(len, texts.strings())])


def _checked(given: Any, texts: Texts) -> Floats:
    numbers = []
    for position, value in enumerate(one_column(given, "lengths")):
        try:
            numbers.append(float(value))
        except (TypeError, ValueError):
            numbers.append(np.nan)
        if not np.isfinite(numbers[-1]):
            raise InputError(
                f"the length at position {position} is {value!r:.40}: give a number for each text"
            )
    check_count(len(numbers), len(texts), "lengths")
    return np.array(numbers)


def split_into_groups(by: Any, rows: int, row: str = "text") -> list[tuple[str, Ints]]:
    if by is None:
        return []
    groups = np.array([str(group) for group in one_column(by, "groups")], object)
    check_count(len(groups), rows, "groups", row)
    if len(names := sorted(set(groups))) > _MOST_GROUPS:
        raise InputError(
            f"there are {len(names):,} groups: choose a column with at most {_MOST_GROUPS}"
        )
    return [(name, np.flatnonzero(groups == name)) for name in names]
