from pathlib import Path
from typing import Annotated

from typer import Option

from larm.cli import options
from larm.cli.data_options import reads_data
from larm.cli.info import print_summary
from larm.cli.terminal import progress_bar
from larm.columns import Columns


@reads_data
def train(
    data: options.Data,
    output: Annotated[Path, Option("--output", "-o", metavar="MODEL", help="The file to write.")],
    text: options.TextColumns = None,
    label: options.LabelColumn = None,
    reader: Annotated[str, Option(help="The kind of model: evidence or lstm.")] = "evidence",
    tolerance: Annotated[float, Option(help=options.TOLERANCE_HELP)] = 0.01,
    ignore_length: Annotated[
        bool, Option("--ignore-length", help="Keep the model from judging a text by its length.")
    ] = False,
    vectors: options.Vectors = None,
    setting: options.Settings = None,
    seed: options.Seed = 0,
) -> None:
    """Train a model on labelled texts."""
    from larm import training
    from larm.length.audit import warn_if_length_predicts
    from larm.readers.registry import settings_for
    from larm.stopping.ladder import check_tolerance
    from larm.tables.reading import read_labelled, warn_of_rare_classes

    options.check_output(output, data.path, vectors)
    check_tolerance(tolerance)
    settings, checkpoint = settings_for(reader), output.with_name(f"{output.name}.checkpoint")
    if resumes := "checkpoint" in settings.get_params():
        settings.set_params(checkpoint=checkpoint)
    settings.set_params(**options.parse_settings(setting))._check()
    with progress_bar() as progress:
        progress("Reading", 0, 0)
        texts, labels, columns, _ = read_labelled(data, Columns(tuple(text or ()), label))
        model = training.train(
            texts,
            labels,
            reader=settings,
            tolerance=tolerance,
            ignore_length=ignore_length,
            vectors=vectors,
            seed=seed,
            columns=columns,
            progress=progress,
        )
    model.save(output)
    if resumes:
        checkpoint.unlink(missing_ok=True)
    warn_of_rare_classes(labels)
    if not ignore_length:
        warn_if_length_predicts(texts, labels)
    print_summary(model.info(), output)
