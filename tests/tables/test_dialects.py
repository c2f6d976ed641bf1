"""Write a table in a random dialect, and read it back."""

import csv
import gzip
import io
import random

import pytest

from larm.labels import Columns
from larm.tables import batches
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
        rng.choice(["\n", "\r\n", "\r"]),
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


@pytest.mark.parametrize("seed", range(100))
def test_a_random_dialect_reads_back(tmp_path, monkeypatch, seed):
    monkeypatch.setattr(batches, "BATCH_BYTES", 4099)  # Cuts fall inside characters and line ends.
    content, texts, labels, encoding = random_file(random.Random(seed))
    (tmp_path / "data.csv").write_bytes(content)
    source = Source(str(tmp_path / "data.csv"), encoding=encoding if encoding == "cp1252" else None)
    assert read_labelled(source)[:2] == (texts, labels)
    assert read_texts(source, Columns()) == texts
