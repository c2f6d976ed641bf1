"""What every audit does: two separate questions, about the data and about a model."""

from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import asdict, dataclass, replace
from numbers import Integral
from typing import Any, Literal, NamedTuple, Protocol, TypeAlias, TypeVar

import numpy as np

from larm.arrays import Floats, Ints
from larm.auditing.models import Account, AuditedModel
from larm.auditing.statistics import Estimate
from larm.errors import InputError
from larm.files import PathLike
from larm.labels import check_count, one_column
from larm.outside.answer_file import name_of
from larm.outside.huggingface import evaluating
from larm.report.document import Listing, Plot, Report, Section
from larm.tasks import Progress, silent
from larm.text.texts import Texts
from larm.text.tokenizer import count_words

MAX_CALLS, UNITS = 20_000, ("words", "characters")
_FEWEST_CALLS, _MOST_GROUPS = 500, 200

Finding: TypeAlias = Literal["relies", "suspected", "predictive", "none", "unknown"]
Outcome: TypeAlias = Literal["fail", "suspect", "pass", "truncated", "not_run"]

_HEADLINES = {
    "relies": ("relies on length", "bad"),
    "suspected": ("suspected", "doubtful"),
    "predictive": ("length predicts it", "doubtful"),
    "unknown": ("unknown", "doubtful"),
}
_OPENINGS = {
    "relies": "The {} relies on length.",
    "suspected": "The {} may rely on length.",
    "none": "No reliance of the {} on length was found. These tests cannot prove that it has none.",
    "unknown": "It is unknown whether the {} relies on length.",
}
_INTERVAL = "interval", "The range in brackets. It holds the true figure in 99 audits of 100."


@dataclass(frozen=True)
class Findings:
    """The answer to one question, which each kind extends. The fields are the keys of the JSON."""

    finding: Finding
    rows: int


class Telling(NamedTuple):
    """Findings in words, above their evidence."""

    sentences: Sequence[str]
    next_steps: Mapping[Finding, str]
    tables: Sequence[Listing] = ()
    plots: Sequence[Plot] = ()


Data = TypeVar("Data", bound=Findings)
Model = TypeVar("Model", bound=Findings)


class Examiner(Protocol[Data, Model]):
    """One kind of audit: of labels, preferences or scores."""

    rows: int
    row: str  # what a row is: "text" or "pair"
    target: str | None  # what length may predict; None if the data has nothing of the kind
    kind: str  # what the model is called
    unit: str
    terms: list[tuple[str, str]]

    def examine_data(self, rows: Ints) -> Data: ...
    def examine_model(self, model: AuditedModel, rng: np.random.Generator) -> Model: ...
    def tell_data(self, found: Data, model: Any) -> Telling: ...
    def tell_model(self, found: Model, model: Any) -> Telling: ...
    def figure_of(self, found: Data) -> tuple[str, str]:
        """The name and the value of what a table of groups shows."""


class _Part(NamedTuple):
    fields: dict[str, Any]
    section: Section


@dataclass(frozen=True, eq=False, repr=False)
class Audit:
    """The findings of `larm.audit`, `audit_pairs` or `audit_scores`. Printing it gives words."""

    _results: dict[str, Any]
    _report: Report

    def to_dict(self) -> dict[str, Any]:
        """All findings and evidence, as `larm audit --json` prints them."""
        return deepcopy(self._results)

    def save(self, path: PathLike) -> None:
        """Write a report as one self-contained HTML file."""
        from larm.report.html import save_html

        save_html(self._report, path)

    def __repr__(self) -> str:
        parts = filter(None, self._results.values())
        return "\n".join(f"{part['summary']} {part['next_step']}" for part in parts)


def report_of(audit: Audit) -> Report:
    return audit._report


def run_audit(
    examiner: Examiner[Any, Any],
    model: Any,
    by: Any,
    max_calls: Any,
    seed: int,
    progress: Progress = silent,
    names: tuple[str, str | None] | None = None,  # of the data and the model
) -> Audit:
    if not isinstance(max_calls, Integral) or max_calls < _FEWEST_CALLS:
        raise InputError(f"max_calls must be {_FEWEST_CALLS} or more, not {max_calls!r}")
    size = f"{examiner.rows:,} {examiner.row}s"
    about, parts = [("data", f"{names[0]}, {size}" if names else size)], {}
    if examiner.target:
        parts["data"] = _data_part(examiner, model, _groups(by, examiner))
    elif by is not None:
        raise InputError("by (--by) splits the question about true scores: give those too")
    if model is not None:
        with evaluating(model):
            audited = AuditedModel(model, int(max_calls), progress)
            found = examiner.examine_model(audited, np.random.default_rng(seed))
        parts["model"] = _model_part(examiner, model, found, audited.account())
        about.insert(0, ("model", (names and names[1]) or name_of(model)))
    results = {"data": None, "model": None} | {name: part.fields for name, part in parts.items()}
    sections = [part.section for part in parts.values()]
    return Audit(results, Report("Length audit", sections, about, [*examiner.terms, _INTERVAL]))


def _data_part(examiner: Examiner[Any, Any], model: Any, members: dict[str, Ints]) -> _Part:
    found = examiner.examine_data(np.arange(examiner.rows))
    groups = {name: examiner.examine_data(rows) for name, rows in members.items()}
    told = examiner.tell_data(found, model)
    if listed := ", ".join(name for name, own in groups.items() if own.finding == "predictive"):
        sentence = f"Length predicts the {examiner.target} within these groups: {listed}."
        told = told._replace(sentences=[*told.sentences, sentence])
    if groups:
        rows = [[n, f"{g.rows:,}", examiner.figure_of(g)[1], g.finding] for n, g in groups.items()]
        header = ["group", "rows", examiner.figure_of(found)[0], "finding"]
        told = told._replace(tables=[*told.tables, Listing("By group", header, rows)])
    next_step = {
        "none": "This says nothing about a model trained on other data: "
        + ("audit the model itself." if model is None else "see the next question."),
        "unknown": f"Audit more {examiner.row}s.",
        **told.next_steps,
    }[found.finding]
    more = {"unit": examiner.unit, "groups": [{"group": n, **asdict(g)} for n, g in groups.items()]}
    heading = f"Does length predict the {examiner.target} in this data?"
    return _part(heading, "no length signal found", found, more, told, next_step)


def _model_part(examiner: Examiner[Any, Any], model: Any, found: Any, account: Account) -> _Part:
    kind, told = examiner.kind, examiner.tell_model(found, model)
    steps = {
        "none": f"Audit again when the {kind} or the texts' lengths change.",
        **told.next_steps,
    }
    if account.errors_go_with_length:  # Reliance may hide in what it did not answer.
        found = replace(found, finding="unknown") if found.finding == "none" else found
        steps["unknown"] = (
            "Make it answer texts of every length, as by truncating, and audit again."
        )
    elif account.errors and not found.rows:
        steps["unknown"] = "Mend what it fails on, and audit again."
    sentences = [_OPENINGS[found.finding].format(kind), *told.sentences, *account.caveats()]
    note = f"It got {account.calls:,} calls, of at most {account.max_calls:,}."
    heading, told = f"Does the {kind} rely on length?", told._replace(sentences=sentences)
    more = {"kind": kind, **asdict(account)}
    return _part(heading, "no reliance found", found, more, told, steps[found.finding], note)


def _part(
    heading: str,
    if_none: str,
    found: Findings,
    more: dict[str, Any],
    told: Telling,
    next_step: str,
    *notes: str,
) -> _Part:
    summary, headline = " ".join(told.sentences), _HEADLINES.get(found.finding, (if_none, "good"))
    tables = [table for table in told.tables if table.rows]
    return _Part(
        asdict(found) | more | {"summary": summary, "next_step": next_step},
        Section(heading, [summary, f"Next: {next_step}", *notes], tables, told.plots, headline),
    )


def _groups(by: Any, examiner: Examiner[Any, Any]) -> dict[str, Ints]:
    if by is None:
        return {}
    groups = np.array([str(group) for group in one_column(by, "groups")], object)
    check_count(len(groups), examiner.rows, "groups", examiner.row)
    if len(names := sorted(set(groups))) > _MOST_GROUPS:
        raise InputError(
            f"there are {len(names):,} groups: choose a column with at most {_MOST_GROUPS}"
        )
    return {name: np.flatnonzero(groups == name) for name in names}


def counted_lengths(unit: Any, texts: Texts) -> Ints:
    if not isinstance(unit, str) or unit not in UNITS:
        raise InputError(f'length must be "words" or "characters" here, not {unit!r:.40}')
    return count_words(texts) if unit == "words" else np.array([*map(len, texts.strings())], int)


def checked_numbers(given: Any, rows: int, what: str) -> Floats:
    numbers = []
    for position, value in enumerate(one_column(given, f"{what}s")):
        try:
            numbers.append(float(value))
        except (TypeError, ValueError):
            numbers.append(np.nan)
        if not np.isfinite(numbers[-1]):
            raise InputError(
                f"the {what} at position {position} is {value!r:.40}: give a number for each text"
            )
    check_count(len(numbers), rows, f"{what}s")
    return np.array(numbers)


def interval(estimate: Estimate | None, form: str = ".0%") -> str:
    if estimate is None:
        return "-"
    return f"{estimate.value:{form}} ({estimate.low:{form}} to {estimate.high:{form}})"


def points(estimate: Estimate | None) -> str:
    return interval(estimate, "+z.0%").replace("%", "")
