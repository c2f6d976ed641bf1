import os
import re
from contextlib import closing
from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from larm.cli import options
from larm.cli.data_options import reads_data
from larm.cli.doubts import write_doubts
from larm.cli.info import print_summary
from larm.cli.outputs import check_output, temporary_files_in
from larm.cli.terminal import progress_bar, results_only, tell
from larm.errors import InputError
from larm.files import PathLike, is_url
from larm.labels import Columns
from larm.tables.table import Source, format_suffix

if TYPE_CHECKING:
    from larm.settings import ReaderSettings


class ClassWeight(StrEnum):
    BALANCED = "balanced"


class IfChanged(StrEnum):
    STOP, REUSE, ASK = "stop", "reuse", "ask"


@reads_data
def train(
    data: options.Data,
    output: options.ModelOutput,
    text: options.TextColumns = None,
    label: options.LabelColumn = None,
    multi_label: options.MultiLabel = None,
    score: Annotated[
        str | None, Option(metavar="COLUMN", help="Learn this column's numbers, as a score.")
    ] = None,
    classes: Annotated[
        list[str] | None,
        Option(
            metavar="LABEL", help="Repeat it to state the exact classes. Other rows are skipped."
        ),
    ] = None,
    recall: Annotated[
        list[str] | None,
        Option(metavar="LABEL=SHARE", help="Find this share of a class's texts. Repeatable."),
    ] = None,
    reader: Annotated[
        str | None, Option(help="The kind of model: evidence or lstm.", show_default="evidence")
    ] = None,
    tolerance: Annotated[
        float | None, Option(help=options.TOLERANCE_HELP, show_default="0.01")
    ] = None,
    watch: Annotated[
        list[str] | None,
        Option(metavar="LABEL", help="Stop only for this label, wherever it shows. Repeatable."),
    ] = None,
    false_alarms: Annotated[
        float | None,
        Option(
            help="With --watch: how often other texts of a usual length may fire.",
            show_default="0.01",
        ),
    ] = None,
    max_size: Annotated[
        str | None, Option(metavar="SIZE", help="Fit the evidence reader's file into, say, 2MB.")
    ] = None,
    ignore_length: Annotated[
        bool | None,
        Option(
            "--ignore-length/--no-ignore-length",
            help="Keep the model from judging a text by its length.",
            show_default="where a classifier would",
        ),
    ] = None,
    vectors: options.Vectors = None,
    class_weight: Annotated[
        ClassWeight | None, Option(help="Make every class count alike, however few its rows.")
    ] = None,
    validation: Annotated[
        str | None,
        Option(metavar="DATA", help="Labelled texts to measure and calibrate on, not to train on."),
    ] = None,
    unlabelled: Annotated[
        str | None,
        Option(metavar="DATA", help="More texts, for the teacher or the model itself to label."),
    ] = None,
    teacher: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="A sentence-transformers model, or a function as module:name. Without "
            "--unlabelled or --label, a function labels DATA.",
        ),
    ] = None,
    max_calls: Annotated[
        int | None,
        Option(
            min=1,
            help="The most texts to send to the teacher.",
            show_default="10,000 to a model, all to a function",
        ),
    ] = None,
    answers: Annotated[
        Path | None,
        Option(metavar="FILE", help="Keep a function's answers here.", show_default="in the cache"),
    ] = None,
    concurrency: Annotated[
        int | None,
        Option(
            min=1,
            metavar="N",
            help="Calls to a function at once, with one text in each.",
            show_default="1, or 8 if it is async",
        ),
    ] = None,
    if_changed: Annotated[
        IfChanged, Option(help="What to do if a function has changed since it gave its answers.")
    ] = IfChanged.STOP,
    doubts: Annotated[
        str | None,
        Option(metavar="FILE", help="List the rows whose label is disputed, as .csv or .jsonl."),
    ] = None,
    setting: options.Settings = None,
    seed: options.Seed = 0,
    temp_dir: Annotated[
        Path | None,
        Option(
            metavar="FOLDER",
            help="For data that is too large for memory.",
            show_default="the system's",
        ),
    ] = None,
) -> None:
    """Train a model on labelled texts, or on texts with a score."""
    from larm.engine.calibration import USUAL_TOLERANCE
    from larm.tables.reading import read_labelled, read_texts, stream_labelled
    from larm.tables.writing import output_format
    from larm.training.options import Options
    from larm.training.teaching.teacher import Teacher
    from larm.training.train import Given
    from larm.training.train import train as train_model

    _check_files([output, answers, doubts], [*data.paths, vectors, validation, unlabelled, teacher])
    output_format(doubts)
    for_classes = {"label": label, "multi-label": multi_label, "classes": classes, "recall": recall}
    for_classes |= {"watch": watch, "class-weight": class_weight, "doubts": doubts}
    options.refuse_beside("score", score, **for_classes, tolerance=tolerance)
    options.refuse_beside("watch", watch, tolerance=tolerance)
    settings = _reader_settings(reader, watch, false_alarms, max_size)
    checkpoint = Path(f"{Path(output).name if is_url(output) else output}.checkpoint")
    if resumes := "checkpoint" in settings.get_params():
        settings.set_params(checkpoint=checkpoint)
    fields = options.parse_settings(setting)
    for field, value in ("labels", watch), ("false_alarms", false_alarms), ("max_size", max_size):
        if field in fields and value is not None:
            raise InputError(f"--setting {field} is given by its own flag too: give it once")
    with results_only():
        is_function = teacher is not None and options.is_import(teacher)
        source = options.imported(str(teacher), "--teacher") if is_function else teacher
    how = Options(
        reader=settings.set_params(**fields),
        learns_scores=score is not None,
        tolerance=USUAL_TOLERANCE if tolerance is None else tolerance,
        ignore_length="auto" if ignore_length is None else ignore_length,
        classes=classes,
        recall=_parse_recall(recall or []),
        vectors=vectors,
        class_weight=class_weight.value if class_weight else None,
        teacher=Teacher(source, max_calls, answers, classes, concurrency, if_changed.value),
        seed=seed,
    )
    has_labels = not is_function or bool(unlabelled or label or multi_label)
    if doubts and not has_labels:
        raise InputError("--doubts needs labelled rows: name their column with --label")
    told = Columns(tuple(text or ()), score or label)
    reading: dict[str, Any] = {"score": score is not None, "classes": classes}
    with (
        temporary_files_in(temp_dir),
        progress_bar() as progress,
        results_only(),
        closing(stream_labelled(data, told, separator=multi_label, **reading)) as batches,
    ):
        progress("Reading", 0, 0)
        if not has_labels:
            flag = "--unlabelled" if score else "--label"
            tell(f"the teacher labels {data.name}. If it has labels of its own, give {flag}", "dim")
            given = Given(read_texts(data, told), None, columns=told)
        elif doubts:
            rows = read_labelled(data, told, separator=multi_label, numbered=True, **reading)
            write_doubts(doubts, rows, seed, progress, classes)
            given = Given(rows.texts, rows.labels, columns=rows.columns)
        else:
            first = next(batches)
            given = Given(first.texts, first.labels, columns=first.columns, rest=batches)
        if validation:
            held = read_labelled(_beside(data, validation), Columns(), given.columns, **reading)
            given = given._replace(validation=(held.texts, held.labels))
        if unlabelled:
            more = read_texts(_beside(data, unlabelled), Columns(), given.columns)
            given = given._replace(unlabelled=more)
        model = train_model(given, how, progress)
    model.save(output)
    if resumes:
        checkpoint.unlink(missing_ok=True)
    print_summary(model, output)


def _check_files(outputs: list[PathLike | None], inputs: list[str | None]) -> None:
    named = [os.path.realpath(path) for path in outputs if path]
    for path in outputs:
        check_output(path, *inputs)
        if path and named.count(os.path.realpath(path)) > 1:
            raise InputError(f"{path} is named for two outputs: give each its own file")
    if inputs.count("-") > 1:
        raise InputError("standard input can be read only once: give the other data as a file")


def _parse_recall(given: list[str]) -> dict[str, float]:
    targets = {}
    for item in given:
        label, _, share = item.rpartition("=")
        if not label or label in targets or not re.fullmatch(r"\d*\.?\d+", share):
            raise InputError(
                f"--recall takes LABEL=SHARE, as in spam=0.95, once for a label, not {item!r}"
            )
        targets[label] = float(share)
    return targets


def _beside(data: Source, path: str) -> Source:
    """What was said about reading DATA holds for other files of its kind."""
    if format_suffix(path) == format_suffix(data.path):
        return replace(data, path=path, more=())
    return Source(path, skip_bad_rows=data.skip_bad_rows)


def _reader_settings(
    reader: str | None, watch: list[str] | None, false_alarms: float | None, max_size: str | None
) -> "ReaderSettings":
    from larm.settings import settings_for

    name = reader or ("watch" if watch else "evidence")
    settings = settings_for(name)
    for flag, field, value, remedy in (
        ("--watch", "labels", watch, "leave --reader out"),
        ("--false-alarms", "false_alarms", false_alarms, "name a label with --watch"),
        ("--max-size", "max_size", max_size, "it is for the evidence reader"),
    ):
        if value is None:
            continue
        if field not in settings.get_params():
            raise InputError(f"{flag} does not go with the {name} reader: {remedy}")
        settings.set_params(**{field: value})
    return settings
