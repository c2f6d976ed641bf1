from collections import Counter
from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Option

import larm
from larm.cli import options
from larm.cli.data_options import reads_data
from larm.cli.outputs import check_output
from larm.cli.terminal import progress_bar, results_only, show, tell
from larm.errors import InputError, warn
from larm.files import is_url
from larm.labels import Columns
from larm.tables.table import Table

_FAILED_GATE = 1


class Gate(StrEnum):
    RELIES = "relies"
    SUSPECTED = "suspected"
    PREDICTIVE = "predictive"
    UNKNOWN = "unknown"


def _for_pairs(explanation: str, metavar: str = "COLUMN") -> Any:
    return Option(help=explanation, metavar=metavar, rich_help_panel="Preference pairs")


@reads_data
def audit(
    data: options.Data,
    model: Annotated[
        str | None,
        Option(
            "--model",
            metavar="MODEL",
            help="A model file, module:name of any model or function, or a Hugging Face name or "
            "folder: a classifier, a scorer or, for pairs, a reward model.",
        ),
    ] = None,
    text: options.TextColumns = None,
    label: options.LabelColumn = None,
    multi_label: options.MultiLabel = None,
    length: Annotated[
        str, Option(metavar="UNIT", help="words, characters, or a column of numbers.")
    ] = "words",
    by: Annotated[
        str | None, Option(metavar="COLUMN", help="Audit the data in each group too.")
    ] = None,
    max_calls: Annotated[int, Option(help="The most texts that the model is given.")] = 20_000,
    fail_on: Annotated[
        list[Gate] | None, Option(help="Exit with 1 on this finding; suspected includes relies.")
    ] = None,
    seed: options.Seed = 0,
    as_json: options.AsJson = False,
    report: options.ReportPath = None,
    keep: Annotated[
        list[str] | None,
        Option(metavar="LABEL", help="Audit these labels' probability.", rich_help_panel="Scores"),
    ] = None,
    score: Annotated[
        str | None,
        Option(metavar="COLUMN", help="True scores, to compare with.", rich_help_panel="Scores"),
    ] = None,
    judge: Annotated[
        str | None, _for_pairs("A function that picks one of two.", "MODULE:NAME")
    ] = None,
    chosen: Annotated[str | None, _for_pairs("The preferred response, if not named so.")] = None,
    rejected: Annotated[str | None, _for_pairs("The other response.")] = None,
    prompt: Annotated[str | None, _for_pairs("What both respond to.")] = None,
) -> None:
    """Find out if length predicts labels, scores or preferences, and if a model relies on it."""
    from larm.auditing.driver import report_of, run_audit
    from larm.auditing.pairs.audit import one_of
    from larm.auditing.pairs.reading import RESPONSE_NAMES, holds_pairs
    from larm.auditing.scores.scorers import gives_scores
    from larm.tables.opening import open_table
    from larm.tables.reading import expecting

    check_output(report, *data.paths, model)
    gates, name, told = set(fail_on or []), one_of(model, judge), Columns(tuple(text or ()), label)
    if name is None and (keep or gates & {Gate.RELIES, Gate.SUSPECTED}):
        raise InputError(
            f"{'--keep' if keep else 'that --fail-on'} is about a model: give --model or --judge, "
            "or use --fail-on predictive"
        )
    says_pairs, says_labels = any([judge, chosen, rejected, prompt]), any([label, multi_label])
    if says_pairs + says_labels + any([keep, score]) > 1 or (says_pairs and text):
        raise InputError(
            "--label and --multi-label are for labelled texts, --keep and --score for scores, and "
            "--judge, --chosen, --rejected and --prompt for pairs: give one kind"
        )
    with results_only(), progress_bar() as progress:
        progress("Reading", 0, 0)
        audited = options.imported(judge, "--judge") if judge else _opened(model)
        is_own = isinstance(audited, larm.Model)
        known = audited.contents.notes.columns if is_own else Columns()
        names = *told[:2], *known[:2], RESPONSE_NAMES, chosen, rejected, prompt, by, score, length
        # Without a flag that tells, the columns and the model do. A scorer's data needs no labels.
        may_score = bool(model) and not says_labels and (not is_own or gives_scores(audited))
        data = replace(expecting(data, *names), is_labelled=not (keep or may_score))
        with open_table(data) as table:
            is_pairs = says_pairs or (
                not any([says_labels, text, keep, score]) and holds_pairs(table)
            )
            may_score &= not data.more  # Several folders are classes.
            if is_pairs:
                columns = {
                    "--chosen": chosen,
                    "--rejected": rejected,
                    "--prompt": prompt,
                    "--by": by,
                }
                read = _pairs(table, columns, audited, bool(judge), length)
            elif keep or score or (may_score and gives_scores(audited, table.head)):
                read = _scores(table, told._replace(label=score), known, keep, by, length)
            else:
                read = _labels(table, told, known, multi_label, by, audited, length, seed)
        examiner, groups = read
        found = run_audit(examiner, audited, groups, max_calls, seed, progress, (data.name, name))
    results = found.to_dict()
    show(report_of(found), results if as_json else None, report)
    if failed := gates & _gates_hit(results):
        tell(f"failed: --fail-on {min(failed)}", "red")
        raise typer.Exit(_FAILED_GATE)


def _opened(model: str | None) -> Any:
    from larm.outside.huggingface import load_classifier

    if model is None:
        return None
    if not is_url(model) and options.is_import(model):
        return options.imported(model, "--model")
    is_file = is_url(model) or Path(model).is_file() or model.endswith((".larm", ".bin", ".ftz"))
    return larm.load(model) if is_file else load_classifier(model)


def _labels(
    table: Table,
    told: Columns,
    known: Columns,
    separator: str | None,
    by: str | None,
    model: Any,
    length: str,
    seed: int,
) -> tuple[Any, Any]:
    from larm.auditing.audit import LabelExaminer
    from larm.auditing.driver import UNITS
    from larm.labels.joined import refuse_joined
    from larm.tables.reading import read_labelled

    is_own = isinstance(model, larm.Model)
    extras = {"--by": by, "--length": None if length in UNITS else length}
    texts, labels, _, cells = read_labelled(
        table,
        told,
        known,
        {flag: name for flag, name in extras.items() if name},
        multi_label=(is_own and model.contents.decision.target == "labels") or None,
        separator=separator,
        classes=model.classes.tolist() if is_own else None,
    )
    if model is None:
        refuse_joined(Counter(labels))
    return LabelExaminer(texts, labels, length, cells.get("--length"), seed), cells.get("--by")


def _scores(
    table: Table, told: Columns, known: Columns, keep: Any, by: str | None, length: str
) -> tuple[Any, Any]:
    from larm.auditing.scores.audit import ScoreExaminer
    from larm.tables.reading import read_labelled, read_texts

    if told.label is None:  # The driver refuses groups without true scores.
        return ScoreExaminer(read_texts(table, told, known), None, keep, length), by
    texts, scores, _, cells = read_labelled(
        table, told, known, {"--by": by} if by else {}, score=True
    )
    return ScoreExaminer(texts, scores, keep, length), cells.get("--by")


def _pairs(
    table: Table, columns: dict[str, str | None], model: Any, is_judge: bool, length: str
) -> tuple[Any, Any]:
    from larm.auditing.pairs.audit import PairExaminer
    from larm.auditing.pairs.layouts import as_pairs
    from larm.auditing.pairs.reading import read_pairs

    if isinstance(model, larm.Model):
        raise InputError(
            f"{table.name} holds pairs, so --model takes a reward model, not a model file: give "
            "module:name, or a Hugging Face name or folder. For labelled texts, give --label."
        )
    cells = read_pairs(table, columns)
    pairs = as_pairs(cells["--chosen"], cells["--rejected"], cells["--prompt"])
    if model is not None and (count := sum(not pair.prompt for pair in pairs)):
        warn(f"{count:,} pairs have no prompt, so the model gets an empty one: see --prompt")
    return PairExaminer(pairs, length, is_judge), cells.get("--by")


def _gates_hit(results: dict[str, Any]) -> set[str]:
    findings = {part["finding"] for part in results.values() if part}
    findings |= {g["finding"] for g in (results["data"] or {}).get("groups", [])} & {
        Gate.PREDICTIVE
    }
    return findings | ({Gate.SUSPECTED} if Gate.RELIES in findings else set())
