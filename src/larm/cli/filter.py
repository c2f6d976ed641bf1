"""`larm filter`: keep the documents of a corpus that models score highly."""

from typing import Annotated, Any

from typer import Argument, Exit, Option

from larm.cli import options
from larm.cli.outputs import check_output
from larm.cli.terminal import print_json, print_table, progress_bar, tell
from larm.errors import InputError
from larm.files import absolute
from larm.tables.table import Source

_DAMAGED, _WAITING = 2, 3


def filter(
    model: Annotated[
        str, Argument(metavar="MODEL|RECIPE.toml", help="A model, or a recipe with several.")
    ],
    inputs: Annotated[
        list[str],
        Argument(
            metavar="INPUT...", help="Files, folders, globs or URLs of JSON Lines or Parquet."
        ),
    ],
    output: Annotated[
        str, Option("--output", "-o", metavar="FOLDER", help="Gets a shard for each shard.")
    ],
    keep: Annotated[
        list[str] | None,
        Option(metavar="LABEL", help="The score is these labels' summed probability."),
    ] = None,
    min_score: Annotated[
        float | None, Option(metavar="SCORE", help="Keep this score or more.")
    ] = None,
    max_score: Annotated[
        float | None, Option(metavar="SCORE", help="Keep this score or less.")
    ] = None,
    top: Annotated[
        float | None, Option(metavar="SHARE", help="Keep this share of the whole corpus.")
    ] = None,
    text: Annotated[
        list[str] | None,
        Option(metavar="FIELD", help="The text's field, such as a.b.0.c. Several are joined."),
    ] = None,
    score_field: Annotated[
        str | None,
        Option(metavar="NAME", help="The field to add; a.b is nested.", show_default="score"),
    ] = None,
    label_field: Annotated[
        str | None, Option(metavar="NAME", help="Also add the likeliest of the --keep labels.")
    ] = None,
    tolerance: Annotated[
        float | None,
        Option(help="The share of decisions that stopping early may change.", show_default="0"),
    ] = None,
    rejected: Annotated[
        str | None, Option(metavar="FOLDER", help="Gets the dropped documents.")
    ] = None,
    report: options.ReportPath = None,
    part: Annotated[str, Option(metavar="K/N", help="Do every Nth shard, from the Kth.")] = "1/1",
    encoding: Annotated[
        str | None, Option(metavar="NAME", help="Of JSON Lines.", show_default="utf-8")
    ] = None,
    skip_bad_rows: Annotated[
        bool, Option("--skip-bad-rows", help="Go on past malformed rows, and count them.")
    ] = False,
    threads: options.Threads = None,
    as_json: options.AsJson = False,
) -> None:
    """Keep a corpus's documents by their scores, or else by their labels. It resumes."""
    from larm.corpus.filtering import Filtering
    from larm.corpus.recipe import Step, read_recipe
    from larm.corpus.report import by_step, full_report, totals
    from larm.corpus.shards import Part

    flags: dict[str, Any] = {"keep": keep or None, "min_score": min_score, "max_score": max_score}
    flags |= {"top": top, "score_field": score_field, "label_field": label_field}
    flags |= {"tolerance": tolerance}
    given = {name: value for name, value in flags.items() if value is not None}
    if not model.lower().endswith(".toml"):
        steps = [Step(model, text=text or (), **given)]
    elif given:
        raise InputError(f"with a recipe, {min(given)} belongs in a [[step]], and is no flag")
    else:
        steps = read_recipe(model, text or ())
    folders = [output] if rejected is None else [output, rejected]
    if not report or absolute(report).rpartition("/")[0] not in map(absolute, folders):
        check_output(report, model, *inputs)  # Those folders may be new.
    reading = Source("", encoding=encoding, skip_bad_rows=skip_bad_rows, is_corpus=True)
    with progress_bar(counts_bytes=True) as progress:
        run = Filtering(steps, inputs, folders, reading, Part.parse(part), threads, progress)
        summary = run.finish()
    for warning in summary.warnings():
        tell(f"warning: {warning}", "yellow")
    if as_json:
        print_json(summary.as_json)
    else:
        print_table(totals(summary.as_json))
        print()
        print_table((listing := by_step(summary.as_json)).rows, listing.header)
    if report:
        from larm.report.html import save_html

        save_html(full_report(summary, reading), report)
    for error in summary.errors:
        tell(f"error: {error}", "red")
    if summary.waiting:
        tell(
            f"--top waits for the scores of {summary.waiting:,} shards: once every part has run, "
            "run the same command again to write this part's output"
        )
    if summary.errors or summary.waiting:
        raise Exit(_DAMAGED if summary.errors else _WAITING)
