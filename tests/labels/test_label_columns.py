"""Columns of labels and texts as Arrow, pandas and polars hold them."""

import json

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import larm
from larm.labels import LabelSets, one_column

CHUNKED = pa.chunked_array([pa.array(["a", "b", None, "b"]).dictionary_encode()] * 2)


@pytest.mark.parametrize(
    "labels",
    [
        CHUNKED,
        CHUNKED.combine_chunks(),
        pa.table({"label": CHUNKED}),
        pa.chunked_array([pa.array([1, 2, None, 2]).dictionary_encode()] * 2),
        pd.Series(pd.arrays.ArrowExtensionArray(CHUNKED)),
        pl.Series(CHUNKED.to_pylist(), dtype=pl.Categorical),
    ],
    ids=range(6),
)
def test_a_null_among_dictionary_labels_is_missing(labels):
    assert LabelSets.of(labels).sizes.tolist() == [1, 1, 0, 1] * 2


@pytest.mark.parametrize("name", ["column", "toarray", "null_count"])
def test_a_frames_one_column_may_have_any_name(name):
    frame = pd.DataFrame({name: ["b", "a"]})
    assert list(one_column(frame, "texts")) == ["b", "a"]
    assert LabelSets.of(frame).single.tolist() == [1, 0]


def test_fit_warns_of_a_class_of_one_row():
    with pytest.warns(larm.LarmWarning, match="one or two rows.*'rare'"):
        larm.Classifier(tolerance=0).fit(["a", "b", "c", "d"], ["usual"] * 3 + ["rare"])


def test_an_explanation_with_a_lone_surrogate_can_be_written(model):
    assert (
        "\ufffd".encode()
        in json.dumps(model.explain("x\ud800y").to_dict(), ensure_ascii=False).encode()
    )
