"""Write a table in a random dialect, and read it back."""

import csv
import gzip
import io
import random
from unittest import mock

import pytest
from hypothesis import given
from hypothesis import strategies as st

from larm.labels import Columns
from larm.tables import batches, delimited
from larm.tables.decoding import Lines, read_blocks
from larm.tables.reading import read_labelled, read_texts
from larm.tables.table import Source

pytestmark = pytest.mark.filterwarnings("ignore::larm.LarmWarning")

WORDS = ["parcel", "was", "late", "refund", "the", "café", "never", "again", "£5", "don’t", "it's"]
AWKWARD = [",", ";", "|", "\t", '"', '27"', '"so"', "\n", "\r\n", "\\", "=1+1", "NA"]
BEYOND_CP1252 = ["中文", "😀", "\u2028", "\x85"]


def random_file(rng):
    encoding = rng.choice(["utf-8", "utf-8-sig", "utf-16", "cp1252"])
    odd = rng.sample(AWKWARD + BEYOND_CP1252 * (encoding != "cp1252"), rng.randint(0, 5))
    count = rng.choice([8, 30, 1300])
    texts = [
        " ".join(rng.choices(WORDS, k=4) + rng.choices(WORDS + odd, k=rng.randint(3, 12)))
        for _ in range(count)
    ]
    classes = rng.sample(["spam", "NA", "late payment", "01", "1", "null"], 2)
    labels = [classes[at % 2] for at in range(count)]
    columns = [(rng.choice(["text", "Body", "MESSAGE", "note"]), texts)]
    columns += [(rng.choice(["label", "Category", "queue"]), labels)]
    columns += [("Ticket ID", range(1000, 1000 + count))] * rng.randint(0, 1)
    rng.shuffle(columns)
    rows = list(zip(*(values for _, values in columns), strict=True))
    if rng.random() < 0.8:
        title = [["Weekly export"], []] * rng.randint(0, 1)
        rows = [*title, [name for name, _ in columns], *rows]
    rows.insert(rng.randint(4, len(rows)), [])
    ending, padding, file = (
        rng.choice(ENDS),
        [""] * rng.choice([0, 0, 2]),
        io.StringIO(),
    )
    dialect = {
        "delimiter": rng.choice(",;\t|"),
        "quoting": rng.choice([csv.QUOTE_ALL, csv.QUOTE_MINIMAL]),
    }
    for row in rows:
        csv.writer(line := io.StringIO(), **dialect).writerow(row and [*row, *padding])
        file.write(line.getvalue().removesuffix("\r\n") + ending)
    content = file.getvalue().encode(encoding)
    return gzip.compress(content) if rng.random() < 0.2 else content, texts, labels, encoding


@pytest.mark.parametrize("seed", range(60))
def test_a_random_dialect_reads_back(tmp_path, monkeypatch, seed):
    monkeypatch.setattr(batches, "BATCH_BYTES", 4099)  # Cuts fall inside characters and line ends.
    content, texts, labels, encoding = random_file(random.Random(seed))
    (tmp_path / "data.csv").write_bytes(content)
    source = Source(str(tmp_path / "data.csv"), encoding=encoding if encoding == "cp1252" else None)
    assert read_labelled(source)[:2] == (texts, labels)
    assert read_texts(source, Columns()) == texts


ENDS = ["\n", "\r\n", "\r"]
CELLS = ["a", "b c", "", " ", "text", '"a,b"', '"a""b"', '""', '"a\nb"', 'a"b', '"a"b', '"', "é\r"]


@given(
    st.lists(st.lists(st.sampled_from(CELLS), min_size=1, max_size=3), max_size=4), st.booleans()
)
def test_arrows_parser_gets_only_what_it_reads_as_pythons_does(rows, has_returns):
    def read():
        blocks = iter([Lines(1, b"text,label\n" + b"some words,a\n" * 9), Lines(11, content)])
        try:
            table = delimited.read_delimited(blocks, Source("a.csv", is_live=True))
            return [row for b in table.batches for row in zip(b.numbers, b.records, strict=True)]
        except ValueError as error:
            return str(error)

    end = "\r\n" if has_returns else "\n"
    content = "".join(",".join([*row, "x"][: max(2, len(row))]) + end for row in [["a"], *rows])
    content = content.encode()
    with mock.patch.object(delimited, "_parse_if_plain", return_value=None):
        expected = read()
    assert read() == expected


@given(st.lists(st.text("aé", max_size=12), min_size=1), st.integers(1, 8), st.sampled_from(ENDS))
def test_lines_are_whole_and_numbered_wherever_the_chunks_end(lines, size, end):
    content = "".join(f"x{line}{end}" for line in lines).encode()
    chunks = (content[at : at + size] for at in range(0, len(content), size))
    found = [
        pair
        for own in read_blocks(chunks)
        for pair in enumerate(own.content.splitlines(), own.first)
    ]
    assert found == [(at, f"x{line}".encode()) for at, line in enumerate(lines, 1)]
