from pathlib import Path
from typing import Annotated

from typer import Option

from larm.cli.info import print_summary
from larm.cli.options import (
    TOLERANCE_HELP,
    Data,
    LabelColumn,
    Settings,
    TextColumns,
    Vectors,
    check_output,
    parse_settings,
)
from larm.cli.terminal import progress_bar


def train(
    data: Data,
    output: Annotated[Path, Option("--output", "-o", metavar="MODEL", help="The file to write.")],
    text: TextColumns = None,
    label: LabelColumn = None,
    reader: Annotated[str, Option(help="The kind of model: evidence or lstm.")] = "evidence",
    setting: Settings = None,
    vectors: Vectors = None,
    tolerance: Annotated[float, Option(help=TOLERANCE_HELP)] = 0.01,
    seed: Annotated[int, Option(min=0, help="The same seed and data give the same file.")] = 0,
) -> None:
    """Train a model on labelled texts."""
    from larm import training
    from larm.readers.registry import settings_for
    from larm.tables.table import read_labelled

    check_output(output, data, vectors)
    settings, checkpoint = settings_for(reader), output.with_name(f"{output.name}.checkpoint")
    if resumes := "checkpoint" in settings.get_params():
        settings.set_params(checkpoint=checkpoint)
    settings.set_params(**parse_settings(setting))._check()
    with progress_bar() as progress:
        progress("Reading", 0, 0)
        texts, labels = read_labelled(data, text, label)
        model = training.train(
            texts,
            labels,
            reader=settings,
            vectors=vectors,
            tolerance=tolerance,
            seed=seed,
            progress=progress,
        )
    model.save(output)
    if resumes:
        checkpoint.unlink(missing_ok=True)
    print_summary(model.info(), output)
