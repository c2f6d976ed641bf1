from contextlib import nullcontext
from enum import StrEnum
from typing import Annotated, Any

from typer import Option

from larm.cli import options
from larm.cli.data_options import reads_data
from larm.cli.outputs import check_output
from larm.cli.terminal import print_json, print_table, progress_bar, results_only, tell
from larm.labels import Columns
from larm.tasks import silent

_BATCH_ROWS, _ROWS_A_LINE = 1000, 5000  # A log gets a line where a terminal gets a bar.


class IfChanged(StrEnum):
    STOP = "stop"
    REUSE = "reuse"
    ASK = "ask"


@reads_data
def cascade(
    data: options.Data,
    teacher: Annotated[
        str, Option(metavar="MODULE:NAME", help="A function from texts to an answer for each.")
    ],
    classes: Annotated[
        list[str], Option(metavar="LABEL", help="A class that an answer may name. Repeat it.")
    ],
    state: Annotated[
        str, Option(metavar="FOLDER", help="Keeps the model, the answers and the asked texts.")
    ],
    output: options.RowsOutput = None,
    text: options.TextColumns = None,
    agreement: Annotated[
        float, Option(metavar="SHARE", help="At least this share of answers equal the teacher's.")
    ] = 0.95,
    concurrency: Annotated[
        int | None,
        Option(metavar="N", help="Calls at once, of one text each.", show_default="1; async: 8"),
    ] = None,
    if_changed: Annotated[
        IfChanged, Option(help="If the folder's answers came from another teacher.")
    ] = IfChanged.STOP,
    prefix: Annotated[
        str, Option(metavar="TEXT", help="Put this before the name of each added field.")
    ] = "",
    seed: options.Seed = 0,
    as_json: options.AsJson = False,
) -> None:
    """Classify texts as a teacher would, such as an LLM, and ask it only as often as needed."""
    import pyarrow

    from larm.cascade.cascade import Cascade, check_end, show_progress
    from larm.tables.batches import as_list
    from larm.tables.reading import stream_texts
    from larm.tables.writing import open_output, output_format

    def fields(texts: list[str]) -> dict[str, Any]:
        with results_only():
            found = runner.classify(texts)
        return {"label": found.labels, "confidence": found.confidences, "reason": found.reasons}

    check_output(output, *data.paths)
    output_format(output)
    kinds = {"label": pyarrow.string(), "confidence": pyarrow.float64(), "reason": pyarrow.string()}
    added = pyarrow.schema({prefix + name: kind for name, kind in kinds.items()})
    told, done = Columns(tuple(text or ())), 0
    with stream_texts(data, told, Columns(), _BATCH_ROWS) as (table, batches):
        with results_only():
            function = options.imported(teacher, "--teacher")
        runner = Cascade(
            function, classes, state, agreement, concurrency, seed, if_changed=if_changed.value
        )
        with progress_bar() as progress, open_output(output, table, added) as write:
            show_progress(runner, lambda stage, at, _: progress(stage, done + at, 0))
            for batch, texts in batches:
                write(batch, fields(as_list(texts)))
                before, done = done, done + len(batch)
                if progress is silent and before // _ROWS_A_LINE < done // _ROWS_A_LINE:
                    tell(f"{done:,} texts classified, with {runner.info()['calls']:,} calls so far")
            check_end(runner)
    with nullcontext() if output else results_only():
        print_json(runner.info()) if as_json else print_table(_summary(runner.info(), state))


def _summary(info: dict[str, Any], folder: str) -> list[list[str]]:
    texts, measured = max(info["texts"], 1), info["agreement"]
    agreement = measured and "{value:.1%} ({low:.1%} to {high:.1%})".format(**measured)
    return [
        ["texts", f"{info['texts']:,}, in all runs"],
        ["calls", f"{info['calls']:,} ({info['calls'] / texts:.1%})"],
        ["calls saved", f"{info['saved']:,} ({info['saved'] / texts:.1%})"],
        ["unsure", f"{info['unsure']:,}, on which the teacher failed"],
        ["agreement", f"{agreement or '-'}; promised: {100 * info['promised']:g}%"],
        ["state", f"{folder}, which holds model.larm and the texts that were asked about"],
    ]
