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
from larm.errors import InputError
from larm.labels import Columns
from larm.tables.table import Table
from larm.tasks import Progress

_FAILED_GATE = 1
_UNITS = ("words", "characters")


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
            help="A model file, or module:name of any model or function. For pairs, a reward "
            "model: module:name, or a Hugging Face name or folder.",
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
    judge: Annotated[
        str | None, _for_pairs("A function that picks one of two.", "MODULE:NAME")
    ] = None,
    chosen: Annotated[str | None, _for_pairs("The preferred response, if not named so.")] = None,
    rejected: Annotated[str | None, _for_pairs("The other response.")] = None,
    prompt: Annotated[str | None, _for_pairs("What both respond to.")] = None,
) -> None:
    """Find out whether length predicts labels or preferences, and if a model relies on it."""
    from larm.auditing.audit import report_of
    from larm.auditing.pairs.reading import RESPONSE_NAMES, holds_pairs
    from larm.tables.opening import open_table
    from larm.tables.reading import expecting

    check_output(report, data.path, model)
    gates = set(fail_on or [])
    if model is None and judge is None and gates & {Gate.RELIES, Gate.SUSPECTED}:
        raise InputError(
            "that --fail-on is about a model: give --model or --judge, or use --fail-on predictive"
        )
    told = Columns(tuple(text or ()), label)
    says_pairs, says_labels = any([judge, chosen, rejected, prompt]), any([*told, multi_label])
    if says_pairs and says_labels:
        raise InputError(
            "--text, --label and --multi-label are for labelled texts, and --judge, --chosen, "
            "--rejected and --prompt for pairs: give one kind"
        )
    data = expecting(data, *told[:2], RESPONSE_NAMES, chosen, rejected, prompt, by)
    with open_table(data) as source, results_only(), progress_bar() as progress:
        progress("Reading", 0, 0)
        if says_pairs or (not says_labels and holds_pairs(source)):
            columns = {"--chosen": chosen, "--rejected": rejected, "--prompt": prompt, "--by": by}
            found = _audit_pairs(source, columns, model, judge, length, max_calls, seed, progress)
        else:
            found = _audit_texts(
                source, told, multi_label, by, model, length, max_calls, seed, progress
            )
    results = found.to_dict()
    show(report_of(found), results if as_json else None, report)
    if failed := gates & _gates_hit(results):
        tell(f"failed: --fail-on {min(failed)}", "red")
        raise typer.Exit(_FAILED_GATE)


def _audit_texts(
    source: Table,
    told: Columns,
    separator: str | None,
    by: str | None,
    model: str | None,
    length: str,
    max_calls: int,
    seed: int,
    progress: Progress,
) -> "larm.Audit":
    from larm.auditing.audit import run_audit
    from larm.tables.reading import read_labelled

    subject = None
    if model is not None:
        subject = (
            options.imported(model, "--model") if options.is_import(model) else larm.load(model)
        )
    remembered = subject.contents.notes.columns if isinstance(subject, larm.Model) else Columns()
    extras = {"--by": by, "--length": None if length in _UNITS else length}
    rows = read_labelled(
        source,
        told,
        remembered,
        {flag: name for flag, name in extras.items() if name},
        multi_label=(
            isinstance(subject, larm.Model) and subject.contents.decision.target == "labels"
        )
        or None,
        separator=separator,
        classes=subject.classes.tolist() if isinstance(subject, larm.Model) else None,
    )
    lengths, groups = rows.extras.get("--length"), rows.extras.get("--by")
    return run_audit(
        rows.texts, rows.labels, subject, length, lengths, groups, max_calls, seed, progress
    )


def _audit_pairs(
    source: Table,
    columns: dict[str, str | None],
    model: str | None,
    judge: str | None,
    length: str,
    max_calls: int,
    seed: int,
    progress: Progress,
) -> "larm.Audit":
    from larm.auditing.pairs.reading import read_pairs

    if model and Path(model).is_file():
        raise InputError(
            f"{source.name} holds pairs, so --model takes a reward model, not a model file: give "
            "module:name, or a Hugging Face name or folder. For labelled texts, give --label."
        )
    read = read_pairs(source, columns)
    progress("Asking about the pairs", 0, 0)
    return larm.audit_pairs(
        read["--chosen"],
        read["--rejected"],
        read.get("--prompt"),
        options.imported(model, "--model") if model and options.is_import(model) else model,
        None if judge is None else options.imported(judge, "--judge"),
        length=length,
        by=read.get("--by"),
        max_calls=max_calls,
        random_state=seed,
    )


def _gates_hit(results: dict[str, Any]) -> set[str]:
    findings = {part["finding"] for part in results.values() if part}
    findings |= {g["finding"] for g in results["data"]["groups"]} & {Gate.PREDICTIVE}
    return findings | ({Gate.SUSPECTED} if Gate.RELIES in findings else set())
