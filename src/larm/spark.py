"""Classify the texts of a Spark DataFrame. This needs the extra `spark`."""

import hashlib
import os
import pickle
import tempfile
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, NamedTuple, cast

import pyarrow
import pyarrow.compute

from larm.errors import InputError, require
from larm.files import PathLike
from larm.labels import Label
from larm.model.model import Model, load
from larm.model.rows import RowMaker

require("spark", "larm.spark")

from pyspark.sql import DataFrame, types  # noqa: E402
from pyspark.sql.pandas.types import from_arrow_schema  # noqa: E402

__all__ = ["classify"]


class _Task(NamedTuple):
    """What a task is told."""

    model: Callable[[], Model]
    text_at: int
    tolerance: float | None
    precision: float | None
    keep: Any
    added: list[Any]  # the new columns, as Arrow's fields


def classify(
    frame: DataFrame,
    model: Model | PathLike,
    text: str = "text",
    *,
    tolerance: float | None = None,
    prefix: str = "",
    precision: float | None = None,
    keep: Label | Sequence[Label] | None = None,
    score_field: str = "score",
) -> DataFrame:
    """The frame with the columns label, confidence, words_read, chars_read and reason added.

    A multi-label model adds the array `labels` too. A score model adds `score_field` in place of
    the label and the confidence.

    Args:
        frame: Every row is kept. A null text counts as an empty one, with the reason `no_evidence`.
        model: A model, or its file on the driver. It is sent to the workers once.
        text: The name of the column of strings.
        tolerance: None takes the model's; with `keep`, it reads whole texts.
        prefix: Put before the new columns' names. No column is ever replaced.
        precision: As for `Model.classify`. A doubtful text's label is null.
        keep: A label or several. Adds their summed probability, null without a known word.
        score_field: The name of the score's column.
    """
    loaded = (
        load(model) if isinstance(model, str | os.PathLike) else getattr(model, "model_", model)
    )
    if not isinstance(loaded, Model):
        raise InputError(f"model must be a larm model or its file, not {model!r:.60}")
    # A bad request is refused here, not in every task.
    maker = RowMaker(loaded.contents, tolerance, precision, keep=keep)
    maker.request.announced()
    names = [prefix + (score_field if name == "score" else name) for name in maker.schema.names]
    _check_names(frame, text, names)

    # Spark hands columns over by name, which fails for one with a dot and for two of one name.
    numbered = frame.toDF(*(f"c{at}" for at in range(len(frame.columns))))
    added = [field.with_name(f"n{at}") for at, field in enumerate(maker.schema)]
    schema = [*numbered.schema.fields, *from_arrow_schema(pyarrow.schema(added)).fields]
    shared, text_at = _share(loaded, frame.sparkSession), frame.columns.index(text)
    task = _Task(shared, text_at, tolerance, precision, keep, added)

    def add_verdicts(batches: Iterator[Any]) -> Iterator[Any]:
        return (_with_verdicts(batch, task) for batch in batches)

    return numbered.mapInArrow(add_verdicts, types.StructType(schema)).toDF(*frame.columns, *names)


def _with_verdicts(batch: Any, task: _Task) -> Any:
    maker = RowMaker(task.model().contents, task.tolerance, task.precision, keep=task.keep)
    texts = batch.column(task.text_at)
    texts = pyarrow.compute.fill_null(texts, "") if texts.null_count else texts
    for field, column in zip(task.added, maker.columns(texts, threads=1).values(), strict=True):
        batch = batch.append_column(field, pyarrow.array(column, field.type))
    return batch


def _share(model: Model, session: Any) -> Callable[[], Model]:
    """A function that gives the model in a worker process, which loads it once."""
    if ".connect." not in type(session).__module__:
        broadcast = session.sparkContext.broadcast(model)
        return lambda: cast(Model, broadcast.value)
    # Spark Connect has no broadcasts, and limits the size of a plan. It uploads files in chunks.
    content = pickle.dumps(model)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, f"larm-{hashlib.sha256(content).hexdigest()[:32]}.pickle")
        path.write_bytes(content)
        session.addArtifact(str(path), file=True)
    return partial(_uploaded, path.name)


@lru_cache(maxsize=4)  # Filters may be chained.
def _uploaded(name: str) -> Model:
    from pyspark import SparkFiles  # A client may lack it.

    return cast(Model, pickle.loads(Path(SparkFiles.get(name)).read_bytes()))


def _check_names(frame: DataFrame, text: str, added: list[str]) -> None:
    if text not in frame.columns:
        raise InputError(f"there is no column {text!r}: pass text= one of {frame.columns}")
    if frame.columns.count(text) > 1:
        raise InputError(f"several columns are named {text!r}: rename them with toDF, or drop one")
    if not isinstance(kind := frame.schema[text].dataType, types.StringType):
        raise InputError(f"the column {text!r} holds {kind.simpleString()}: cast it to string")
    new = {name.lower() for name in added}
    if len(new) < len(added):
        raise InputError(f"larm adds a column {added[-1]!r} already: pass another score_field")
    if taken := new & {name.lower() for name in frame.columns}:
        raise InputError(
            f'the frame has a column {min(taken)!r} already: pass a prefix, such as prefix="larm_"'
        )
