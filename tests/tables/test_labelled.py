"""Labels, scores and texts in the forms in which people save them."""

import csv
import io
import json
import re
import shlex
from collections import Counter

import pytest
from helpers import assert_refused
from shards import write

import larm
from larm.labels import Columns
from larm.labels.joined import refuse_joined
from larm.tables.reading import read_labelled, read_texts
from larm.tables.table import Source

pytestmark = pytest.mark.filterwarnings("ignore::larm.LarmWarning")

TOPICS = ["billing", "log in", "shipping"]
SETS = [("billing",), ("billing", "log in"), ("shipping",), ("log in",), ("log in", "shipping")] * 8
TEXTS = [f"please help me with {' and '.join(own)} in case {at}" for at, own in enumerate(SETS)]
BODY = "The harbour was quiet that morning, and the boats stayed in because the wind had turned. "


def table(header, rows, delimiter=","):
    csv.writer(file := io.StringIO(), delimiter=delimiter).writerows([header, *rows])
    return file.getvalue()


def with_labels(form):
    return table(["text", "label"], zip(TEXTS, map(form, SETS), strict=True))


def with_ticks(yes, no):
    rows = (
        [at, TEXTS[at], *(yes if t in own else no for t in TOPICS)] for at, own in enumerate(SETS)
    )
    return table(["id", "comment_text", *TOPICS], rows)


@pytest.fixture
def saved(tmp_path):
    def saved(content, name="data.csv", **flags):
        (tmp_path / name).write_bytes(content.encode())
        return Source(str(tmp_path / name), **flags)

    return saved


@pytest.mark.parametrize(
    "form",
    [
        lambda own: f"[{', '.join(own)}]",
        lambda own: f"[{', '.join(own)}]" if len(own) > 1 else own[0],
        lambda own: str(list(own)),
        lambda own: str(list(own)).replace(",", ""),
        lambda own: "{" + ",".join(own) + "}",
        lambda own: json.dumps({topic: int(topic in own) for topic in TOPICS}),
        json.dumps,
        str,
    ],
)
def test_a_printed_list_is_a_list(saved, form):
    assert read_labelled(saved(with_labels(form)))[:2] == (TEXTS, SETS)


@pytest.mark.parametrize("between", ["", ",", ", ", "|", " "])
def test_fasttext_labels_may_be_glued(saved, between):
    sets = [tuple(label.replace(" ", "") for label in own) for own in SETS]
    heads = (between.join(f"__label__{label}" for label in own) for own in sets)
    lines = "".join(f"{head} {text}\n" for head, text in zip(heads, TEXTS, strict=True))
    assert read_labelled(saved(lines, "data.txt"))[:2] == (TEXTS, sets)


@pytest.mark.parametrize(
    "content",
    [
        *(with_labels(between.join) for between in ("\n", "\r\n", "|", "; ", ", ", "/")),
        *(with_ticks(*marks) for marks in ((1, 0), (True, False), ("x", ""), ("Yes", "no"))),
        table(
            ["text", "tag 1", "tag 2"], [[x, *y, ""][:3] for x, y in zip(TEXTS, SETS, strict=True)]
        ),
    ],
    ids=range(11),
)
def test_advice_on_several_labels_works_to_the_letter(cli, tmp_path, content):
    train = "train", "-", "-o", tmp_path / "model", "--tolerance", 0
    assert_refused(done := cli(*train, stdin=content))
    advice = re.search(r"--multi-label '.*?'|(--label ('.*?'|\w+) ?){2,}", done.stderr)[0]
    assert cli(*train, *shlex.split(advice), stdin=content).returncode == 0
    model = larm.load(tmp_path / "model")
    assert (model.classes.tolist(), model.contents.decision.target) == (TOPICS, "labels")
    assert cli("test", tmp_path / "model", "-", stdin=content).returncode == 0


@pytest.mark.parametrize("labels", [("Home|pin", "Home|fee", "Shop|pin"), ("[0, 5]", "[5, 10]")])
def test_levels_and_ranges_are_one_label_each(saved, labels):
    found = read_labelled(saved(table(["text", "label"], zip(TEXTS, labels, strict=False)))).labels
    assert found == [*labels]
    refuse_joined(Counter(found))


@pytest.mark.parametrize(
    "arguments",
    [
        ("train", "a.csv", "-o", "a", "--output=b"),
        ("predict", "model", "--top-k", 1, "--top-k", 2),
        ("test", "model", "a.csv", "--header", "--no-header"),
        ("filter", "model", "raw", "-o", "out", "--min-score", 0.1, "--min-score", 0.9),
        ("train", "a.csv", "-o", "a", "--setting", "cost=1", "--setting", "cost=2"),
    ],
)
def test_no_repeat_of_a_flag_is_dropped(cli, arguments):
    assert_refused(cli(*arguments), "given twice")


def scores(source, name=None):
    return read_labelled(source, Columns(label=name), score=True).labels


@pytest.mark.parametrize(
    ("cells", "delimiter", "numbers"),
    [
        (["3,5", "-0,25", "4", "", "1,234"], ";", [3.5, -0.25, 4, 1.234]),
        (["1,234", "2,500"], ";", [1.234, 2.5]),
        (["1.234", "2.500"], ";", [1.234, 2.5]),
        (["3,5", " 2 ", "1,234"], ",", [3.5, 2, 1.234]),
        (["1.234", "1e-3", "\u22122"], ",", [1.234, 0.001, -2]),
    ],
)
def test_scores_are_read_with_their_decimal_mark(saved, cells, delimiter, numbers):
    content = table(["text", "Rating"], zip(TEXTS, cells, strict=False), delimiter)
    assert scores(saved(content)) == scores(saved(content), "rating") == numbers


@pytest.mark.parametrize(
    ("usual", "cell"),
    [*(("2.5", c) for c in ("good", "nan", "#N/A", "1e999", "4/5", "1,234")), ("2,5", "1.234")],
)
def test_a_cell_that_is_no_score_is_refused_with_its_line(saved, usual, cell):
    content = table(["text", "score"], zip(TEXTS, [usual, usual, cell], strict=False))
    with pytest.raises(ValueError, match=f"line 4: 'score' is '{cell}'"):
        scores(saved(content))
    assert scores(saved(content, skip_bad_rows=True)) == [2.5, 2.5]


def records(**fields):
    return "\n".join(json.dumps({"id": at, **fields}) for at in range(9))


@pytest.mark.parametrize("remembered", [(), ("text",), ("title", "body")])
@pytest.mark.parametrize("body", [{"maintext": BODY * 3}, {"page": {"article_body": BODY * 3}}])
def test_the_body_is_read_under_an_unusual_name(saved, body, remembered):
    title = "Welcome to the pages of our club"
    content = records(title=title, description="Read the latest stories from our club", **body)
    found = read_texts(saved(content, "a.jsonl"), Columns(), Columns(remembered))
    assert found == [f"{title} {BODY * 3}"] * 9


@pytest.mark.parametrize("usual", [{"description": BODY}, {"question": BODY}, {"text": ""}])
def test_more_prose_elsewhere_is_asked_about(saved, usual):
    source = saved(records(**usual, inhalt=BODY * 3), "a.jsonl")
    with pytest.raises(ValueError, match="as in --text inhalt"):
        read_texts(source, Columns())
    assert read_texts(source, Columns(("inhalt",)))[0] == BODY * 3


@pytest.mark.parametrize("parts", [[BODY.strip()] * 9, (BODY * 9).split()])
def test_a_list_of_paragraphs_or_tokens_is_a_text(saved, parts):
    source = saved(records(title="Welcome to the pages of our club", parts=parts), "a.jsonl")
    with pytest.raises(ValueError, match="with --text"):
        read_texts(source, Columns())
    assert read_texts(source, Columns(("parts",)))[0] == " ".join(parts)


def test_a_pages_markup_is_no_rival_to_its_text(saved):
    source = saved(records(text=BODY, html=f"<p>{BODY * 9}</p>"), "a.jsonl")
    assert read_texts(source, Columns())[0] == BODY


@pytest.mark.parametrize("told", [(), ("text",)])
def test_a_wholly_empty_text_column_is_refused(saved, told):
    source = saved(table(["text", "label"], [[" ", topic] for topic in TOPICS * 3]))
    for read in read_labelled, read_texts:
        with pytest.raises(ValueError, match="has no text in 'text'"):
            read(source, Columns(told))


@pytest.mark.parametrize("given", [["examples/good", "examples/other/"], ["examples"]])
def test_folders_of_shards_are_classes(cli, tmp_path, monkeypatch, given):
    monkeypatch.chdir(tmp_path)
    good = [{"id": at, "text": f"{BODY} {at}"} for at in range(30)]
    for name in "0.jsonl.gz", "1.parquet":
        write(tmp_path / "examples" / "good" / name, good)
    write(tmp_path / "examples/other/deep/0.json.zst", [{"content": text} for text in TEXTS])
    assert cli("train", *given, "-o", "model", "--tolerance", 0).returncode == 0
    found = json.loads(cli("test", "model", *given, "--json").stdout)
    assert (found["rows"], found["accuracy"]) == (100, 1)
    assert larm.load("model").classes.tolist() == ["good", "other"]


def test_a_total_is_no_score(saved):
    assert scores(saved(table(["text", "score"], [[BODY, 1], [BODY, 2], ["", 3]]))) == [1, 2]


def test_rows_without_a_label_count_although_several_come_late(saved, monkeypatch):
    monkeypatch.setattr("larm.tables.batches.BATCH_BYTES", 100)
    sets = [(), ("a",)] * 20 + [("a", "b")]
    content = "\n".join(json.dumps({"text": BODY, "labels": own}) for own in sets)
    assert read_labelled(saved(content, "a.jsonl")).labels == sets


def test_columns_of_ratings_and_a_wrong_separator_are_refused(saved):
    with pytest.raises(ValueError, match=r"'0\.7', which is neither yes nor no"):
        read_labelled(saved(with_ticks(0.7, 0)), Columns(label=tuple(TOPICS)))
    with pytest.raises(ValueError, match="--multi-label ';'"):
        read_labelled(saved(with_labels(";".join)), separator="|")
