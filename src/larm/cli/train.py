from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from enum import StrEnum
from itertools import chain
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
from larm.labels import Columns
from larm.tables.table import Source, format_suffix

if TYPE_CHECKING:
    from larm.settings import ReaderSettings
    from larm.tables.reading import Labelled


class ClassWeight(StrEnum):
    BALANCED = "balanced"


@reads_data
def train(
    data: options.Data,
    output: options.ModelOutput,
    text: options.TextColumns = None,
    label: options.LabelColumn = None,
    multi_label: options.MultiLabel = None,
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
        bool, Option("--ignore-length", help="Keep the model from judging a text by its length.")
    ] = False,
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
    doubts: Annotated[
        Path | None,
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
    """Train a model on labelled texts."""
    from larm.auditing.audit import warn_if_length_predicts
    from larm.engine.calibration import USUAL_TOLERANCE
    from larm.engine.decisions import Alarms
    from larm.engine.thresholds import check_tolerance
    from larm.settings import Evidence, check_settings
    from larm.tables.reading import Labelled, joined, read_labelled, read_texts, stream_labelled
    from larm.tables.writing import output_format
    from larm.training.on_disk.train import read_if_small, train_streamed
    from larm.training.teaching.teacher import Teacher
    from larm.training.train import train as train_model

    inputs = data.path, vectors, validation, unlabelled, teacher
    for at, path in enumerate(outputs := (output, answers, doubts)):
        check_output(path, *inputs)
        if path and path.resolve() in [other.resolve() for other in outputs[:at] if other]:
            raise InputError(f"{path} is named for two outputs: give each its own file")
    if inputs.count("-") > 1:
        raise InputError("standard input can be read only once: give the other data as a file")
    output_format(doubts)
    if watch and tolerance is not None:
        raise InputError(f"--tolerance does not go with --watch: {Alarms.refusals['tolerance']}")
    tolerance = check_tolerance(USUAL_TOLERANCE if tolerance is None else tolerance)
    settings = _reader_settings(reader, watch, false_alarms, max_size)
    checkpoint = output.with_name(f"{output.name}.checkpoint")
    if resumes := "checkpoint" in settings.get_params():
        settings.set_params(checkpoint=checkpoint)
    check_settings(settings.set_params(**options.parse_settings(setting)))
    with results_only():
        is_function = teacher is not None and options.is_import(teacher)
        source = options.imported(str(teacher), "--teacher") if is_function else teacher
    (tutor := Teacher(source, max_calls, answers)).check()
    has_labels = not tutor.is_function or bool(unlabelled or label or multi_label)
    if doubts and not has_labels:
        raise InputError("--doubts needs labelled rows: name their column with --label")
    told = Columns(tuple(text or ()), label)
    with (
        temporary_files_in(temp_dir),
        progress_bar() as progress,
        results_only(),
        closing(stream_labelled(data, told, multi_label)) as batches,
    ):
        progress("Reading", 0, 0)
        how: dict[str, Any] = {
            "reader": settings,
            "tolerance": tolerance,
            "ignore_length": ignore_length,
            "vectors": vectors,
            "class_weight": class_weight and class_weight.value,
            "seed": seed,
            "progress": progress,
        }
        rows: Labelled | Iterator[Labelled]
        if not has_labels:
            tell(
                f"the teacher labels {data.name}. If it has labels of its own, give --label", "dim"
            )
            rows = Labelled(read_texts(data, told), [], told, {})
        elif doubts:
            rows = read_labelled(data, told, multi_label=None, separator=multi_label, numbered=True)
            write_doubts(doubts, rows, seed, progress)
        elif isinstance(settings, Evidence) and not (unlabelled or teacher):
            rows = read_if_small(batches)
        else:
            rows = joined([*batches])
        first, rows = (rows, rows) if isinstance(rows, Labelled) else _peeked(rows)
        if validation:
            held = read_labelled(
                _beside(data, validation), Columns(), first.columns, multi_label=None
            )
            how["validation"] = held.texts, held.labels
        if unlabelled:
            how["unlabelled"] = read_texts(_beside(data, unlabelled), Columns(), first.columns)
        if isinstance(rows, Labelled):
            labels = rows.labels if has_labels else None
            model = train_model(rows.texts, labels, teacher=tutor, columns=rows.columns, **how)
        else:
            model, rows = train_streamed(rows, **how)
    model.save(output)
    if resumes:
        checkpoint.unlink(missing_ok=True)
    if has_labels and not ignore_length:
        warn_if_length_predicts(rows.texts, rows.labels)
    print_summary(model, output)


def _peeked(batches: Iterator["Labelled"]) -> tuple["Labelled", Iterator["Labelled"]]:
    first = next(batches)
    return first, chain([first], batches)


def _beside(data: Source, path: str) -> Source:
    """What was said about reading DATA holds for other files of its kind."""
    if format_suffix(path) == format_suffix(data.path):
        return replace(data, path=path)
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
