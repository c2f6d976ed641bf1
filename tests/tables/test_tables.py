import bz2
import datetime
import gzip
import io
import json
import lzma
import warnings
import zipfile
from random import Random

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from helpers import assert_refused

import larm
from larm.labels import Columns
from larm.tables import decoding, table
from larm.tables.reading import joined, read_labelled, stream_labelled
from larm.tables.table import Source

TEXTS = [f"the café sent parcel number {at} late again" for at in range(12)]
LABELS = ["late payment", "NA", "null"] * 4
PAIRS = list(zip(LABELS, TEXTS, strict=True))
BODY = "".join(f"{label},{text}\n" for label, text in PAIRS)
CSV = "label,text\n" + BODY
RECORDS = [{"id": at, "label": label, "text": text} for at, (label, text) in enumerate(PAIRS)]


@pytest.fixture
def read(tmp_path):
    """The texts, the labels, and all that was said about the file."""

    def read(content, name="data", text=(), label=None, **flags):
        if content is not None:
            (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        with warnings.catch_warnings(record=True) as said:
            warnings.simplefilter("always")
            rows = read_labelled(Source(str(tmp_path / name), **flags), Columns(text, label))
        return rows.texts, rows.labels, "\n".join(str(warning.message) for warning in said)

    return read


def workbook(*rows):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for row in rows:
        book.active.append(row)
    book.save(file)
    return file.getvalue()


def libreoffice(*rows):
    spaces = (
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
        for name in ("office", "table", "text")
    )
    cell = '<table:table-cell office:value-type="string"><text:p>{}</text:p></table:table-cell>'
    body = (f"<table:table-row>{''.join(map(cell.format, row))}</table:table-row>" for row in rows)
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr(
            "content.xml",
            f"<office:document-content {' '.join(spaces)}><office:body><office:spreadsheet>"
            f'<table:table table:name="Sheet1">{"".join(body)}</table:table>'
            "</office:spreadsheet></office:body></office:document-content>",
        )
    return file.getvalue()


def parquet(records):
    pq.write_table(pa.Table.from_pylist(records), file := io.BytesIO())
    return file.getvalue()


FORMS = {
    "gzip": gzip.compress(CSV.encode()),
    "bom": CSV.encode("utf-8-sig"),
    "utf-16": CSV.replace(",", "\t").encode("utf-16"),
    "cr": CSV.replace("\n", "\r"),
    "sep line": "sep=;\r\n" + CSV.replace(",", ";"),
    "title rows": "Ticket export\nWeek 12,\n\n" + CSV,
    "a title of two cells": "Support tickets, January 2024\n" + CSV,
    "a title with a usual name": "Title,Tickets\nid,label,text\n"
    + "".join(f"1,{a},{b}\n" for a, b in PAIRS),
    "spaces before quotes": '"label", "text"\n' + "".join(f'"{a}", "{b}"\n' for a, b in PAIRS),
    "no header": BODY.replace(",", "|"),
    "blank rows": CSV.replace("\n", "\n\n,\n"),
    "trailing columns": CSV.replace("\n", ",,,\n"),
    "spaces": " LABEL , Review Text\n" + "".join(f" {a} ,{b}\n" for a, b in PAIRS),
    "unknown names": "ref_id,queue,note\n" + "".join(f"7,{a},{b}\n" for a, b in PAIRS),
    "json lines": "\n".join(map(json.dumps, RECORDS)),
    "json array": json.dumps(RECORDS, indent=2),
    "parquet": parquet(RECORDS),
    "gzipped parquet": gzip.compress(parquet(RECORDS)),
    "xlsx": workbook(["Export"], [], ["Category", "Message"], *PAIRS),
    "ods": libreoffice(["label", "text"], *PAIRS),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_reads_as_the_clean_file(read, form):
    assert read(FORMS[form])[:2] == (TEXTS, LABELS)


@pytest.mark.parametrize(
    ("cell", "said"), [("#REF!", "The first is #REF! in AB3"), ("=1+1", "The first is in AB3")]
)
def test_a_cell_without_a_value_is_named(read, cell, said):
    others = [f"note {at}" for at in range(26)]
    rows = [["label", *others, "text"], ["a", *others, "one"], ["b", *others, cell]]
    texts, _, warned = read(workbook(*rows, ["b", *others, "two"]))
    assert [text for text in texts if text] == ["one", "two"]
    assert said in warned


def test_a_folder_for_each_class(read, tmp_path):
    for name, text in ("b/1.txt", "two"), ("a/1.txt", "one\nline"), ("a/.DS_Store", "\0"):
        (tmp_path / "data" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "data" / name).write_text(text)
    assert read(None)[:2] == (["one\nline", "two"], ["a", "b"])


def test_fasttext_labels_stand_anywhere(read):
    lines = "__label__a one, two\nthree __label__b four\nfive __label__a\n"
    assert read(lines)[:2] == (["one, two", "three four", "five"], ["a", "b", "a"])
    assert read(lines + "__label__a __label__b six\n")[1][2:] == [("a",), ("a", "b")]


def test_guesses_are_announced_and_can_be_overridden(read):
    assert "column 'note', and the label from column 'queue'" in read(FORMS["unknown names"])[2]
    joined = read(FORMS["unknown names"], text=("2", "NOTE"), label="1")
    assert (joined[0][0], joined[1][0]) == (f"late payment {TEXTS[0]}", "7")


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16-le", "utf-16be", "cp850", "utf-32-be"])
def test_an_encoding_without_a_mark_must_be_named(read, encoding):
    with pytest.raises(ValueError, match=r"line [12]: .*--encoding.*Excel's plain CSV.*cp1252"):
        read(CSV.encode(encoding))
    assert read(None, encoding=encoding)[:2] == (TEXTS, LABELS)
    assert read(FORMS["bom"], encoding=encoding)[0] == TEXTS


@pytest.mark.parametrize("copies", [0, 3000])
@pytest.mark.parametrize(
    "line", ["NA,{}\n", "__label__a {}\n", '{{"text": "{}", "label": "a"}}\n', "NA,{}\r"]
)
def test_a_stray_byte_is_refused_with_its_line(read, line, copies):
    sound = "".join(map(line.format, TEXTS)).encode() * (1 + copies)
    with pytest.raises(ValueError, match=f"line {13 + 12 * copies:,}: these bytes are not utf-8"):
        read(sound + line.format("don’t").encode("cp1252") + sound)


@pytest.mark.parametrize("pack", [lzma.compress, bz2.compress, gzip.compress])
def test_every_stream_of_a_packed_file_is_read_or_the_file_refused(read, pack):
    first, later = pack(CSV.encode()), pack(BODY.encode())
    assert read(first + bytes(8) + later + bytes(4) + later)[0] == TEXTS * 3
    for damaged in b"X" + later[1:], later[:-5]:
        with pytest.raises(ValueError, match="damaged or truncated"):
            read(first + damaged + later)


@pytest.mark.parametrize(
    ("line", "text"),
    [
        ('NA,a 27" screen', 'a 27" screen'),
        ("NA,one\u2028two\x85three", "one\u2028two\x85three"),
        ('NA,"one\r\n\r\ntwo, ""three"""', 'one\r\n\r\ntwo, "three"'),
        ('NA\t"Great" is what they said', '"Great" is what they said'),
        ('NA\t"Never closed', '"Never closed'),
        ("NA," + "long " * 1_000_000, "long " * 1_000_000),
    ],
    ids=range(6),
)
@pytest.mark.parametrize("before", [1, 200])
def test_awkward_cells_keep_their_text(read, line, text, before):
    delimiter = line[2]
    head, tail = (part.replace(",", delimiter) for part in ("label,text\n" + BODY * before, BODY))
    assert read(f"{head}{line}\n{tail}")[0] == [*TEXTS * before, text, *TEXTS]


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ('NA,"never closed\n', "quote is not closed"),
        ('NA,"never closed\nNA,between\nnull,a screen of 27"\n', "look like rows"),
        ('NA,"she said \\"no\\" twice"\n', "--quote backslash"),
        ("NA,one,two\n", "3 fields, where the table has 2"),
        ("only one field\n", "1 fields"),
    ],
)
def test_a_broken_row_names_its_line(read, lines, message):
    with pytest.raises(ValueError, match=f"line 1,202: .*{message}"):
        read("label,text\n" + BODY * 100 + lines + BODY)


def test_an_id_before_two_lines_and_a_label_after_them_make_one_row(read):
    rows = "id,text,label\n" + "".join("{id},{text},{label}\n".format(**row) for row in RECORDS)
    letter = "Dear sir, hello, it broke.\nThanks, Ann, London"
    texts, _, said = read(f'{rows}12,"{letter}",NA\n')
    assert texts == [*TEXTS, letter]
    assert "quote" not in said
    with pytest.raises(ValueError, match="look like rows"):
        read(f'{rows}12,"never closed,NA\n13,a screen of 27",null\n')


def test_text_that_spills_into_unnamed_columns_is_kept(read):
    texts, _, said = read("v1,v2,,,\n" + BODY.replace("\n", ",,,\n") + "NA,one, two, three,\n")
    assert texts == [*TEXTS, "one, two, three"]
    assert "spill" in said


def test_text_that_spills_in_many_rows_is_kept_too(read):
    rows = "".join(f"{a},{b},{'and more' * (at % 2)},\n" for at, (a, b) in enumerate(PAIRS))
    assert read("label,text,,\n" + rows)[0][:2] == [TEXTS[0], f"{TEXTS[1]},and more"]


def test_a_shifted_row_is_refused_although_it_ends_in_an_empty_cell(read):
    rows = "".join(f"{text},{label},\n" for label, text in PAIRS)
    with pytest.raises(ValueError, match="line 14: 4 fields"):
        read(f"text,label,notes\n{rows}Hello, it broke,NA,\n")


@pytest.mark.parametrize("copies", [1, 100, 3000])
def test_rows_inside_a_cell_are_refused_although_their_label_is_new(read, copies):
    content = "label,text\n" + BODY * copies + 'new,"Best ever\nnew,fine\nnew,I chose the 27"\n'
    with pytest.raises(ValueError, match=f"line {12 * copies + 2:,}: a quoted cell runs to"):
        read(content)
    assert len(read(content, quote='"')[0]) == 12 * copies + 1


@pytest.mark.parametrize(
    "cell",
    ["The moon is small.\n3,090 miles away, it is 1-3,090,000th of it.", "Oh rose, thou art\n" * 7],
)
def test_prose_with_commas_and_numbers_is_no_row(read, cell):
    rows = "".join(f"{at / 7},{text}\n" for at, text in enumerate(TEXTS))
    assert read(f'label,text\n{rows}0.5,"{cell}"\n')[0] == [*TEXTS, cell]


def test_a_cell_that_equals_its_columns_name_is_data(read):
    assert read(CSV + "NA,text\n")[:2] == ([*TEXTS, "text"], [*LABELS, "NA"])


def test_missing_texts_are_counted(read):
    records = FORMS["json lines"] + '\n{"label": "NA", "other": "field"}'
    assert "line 13 and on: 1 rows have no text" in read(records, "records")[2]


@pytest.mark.parametrize(
    ("names", "message"),
    [
        ("train/a/1 train/b/1 test/a/1 test/b/1", "If those are the classes, name .*test"),
        ("a/1.txt a/2.txt b/rows.csv", "both tables, such as b/rows.csv"),
        ("train.csv test.csv", "the splits test, train"),
    ],
)
def test_a_folder_that_would_give_a_wrong_model_is_refused(read, tmp_path, names, message):
    for name in names.split():
        (tmp_path / "data" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "data" / name).write_text(CSV, "utf-8")
    with pytest.raises(ValueError, match=message):
        read(None)
    if names.endswith("test.csv"):
        assert read(None, "data/**")[0] == TEXTS * 2


def test_an_id_is_never_the_label(read):
    with pytest.raises(ValueError, match="no column that may be the label"):
        read("customerid,text\n" + BODY)


def test_labels_are_taken_as_written(read):
    lines = "label,text\n01,a\n1,b\n,c\nSpam,d\nspam.,e\ne\u0301,f\né,g\n"
    _, labels, said = read(lines)
    assert labels == ["01", "1", "Spam", "spam.", "e\u0301", "é"]
    assert "line 4 and on: 1 rows without a label were skipped" in said


def test_a_files_labels_match_a_models_integers(cli, tmp_path):
    larm.Classifier(tolerance=0).fit(["good", "bad"], [1, 0]).save(tmp_path / "model")
    sheet = workbook(["label", "text"], [1.0, "good"], [0, "bad"], [2, datetime.date(2020, 1, 1)])
    for data in sheet, "label,text\n1,good\n0.0,bad\n01,good\n":
        done = cli("test", tmp_path / "model", "-", "--json", stdin=data)
        assert json.loads(done.stdout)["accuracy"] == 2 / 3
        assert "1 rows have labels that the model never saw" in done.stderr


def test_a_model_remembers_its_columns_and_a_tiny_class_is_warned_of(cli, tmp_path):
    data = (
        "a,b,c\n" + "".join(f"{text},{label},{text} too\n" for label, text in PAIRS) + "x,rare,y\n"
    )
    train = "train", "-", "-o", tmp_path / "model"
    assert_refused(cli(*train, stdin=data), "1 'a', 2 'b', 3 'c'", "--text")
    assert cli(*train, "--text", "c", stdin=data).stderr.count("only one or two rows") == 1
    assert (
        "'c', and the label from column 'b'"
        in cli("test", tmp_path / "model", "-", stdin=data).stderr
    )


def test_text_takes_several_columns(cli, news):
    done = cli(
        "predict", news / "news.larm", "-", "--text", "a", "c", stdin="a,b,c\nthe,bank,goal\n"
    )
    assert (json.loads(done.stdout)["words_read"], "columns 'a' + 'c'" in done.stderr) == (2, True)
    assert_refused(cli("predict", news / "news.larm", "a.csv", "b.csv"), "one argument too many")


def test_a_text_column_is_not_taken_for_the_label(cli, news, tmp_path):
    swapped = "--text", "label", "--label", "text"
    assert_refused(
        cli("train", news / "test.csv", "-o", tmp_path / "m", *swapped), "is that column the text"
    )


def far_corner():
    source, file = zipfile.ZipFile(io.BytesIO(workbook(["a"], ["b"]))), io.BytesIO()
    with source, zipfile.ZipFile(file, "w") as target:
        for name in source.namelist():
            target.writestr(name, source.read(name).replace(b'r="A2"', b'r="XFD1000000"'))
    return file.getvalue()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('[{"text": ' + "[" * 101 + "]" * 101 + "}]", "nested over 100"),
        (FORMS["json lines"] + '\n{"text": ' + "[" * 100_000, "nested over 100"),
        (FORMS["json lines"] + '\n{"text": }', "line 13: not valid JSON"),
        (FORMS["json array"][:-2], "closed by"),
        (FORMS["gzip"][:-9], "truncated compressed"),
        (FORMS["parquet"][:-9], "cannot be read as Parquet"),
        (FORMS["xlsx"][:-30], "cannot be read as an xlsx"),
        (far_corner(), "spans over"),
        (b"%PDF-1.7", "is a PDF"),
        (("label,text\n" + "a,привет как дела\n" * 20).encode("cp1251"), "--encoding"),
        (gzip.compress((CSV + BODY * 9000).encode()), "unpacks to over"),
        ("label,text\na," + "x" * 3_000_000, "over the limit"),
    ],
    ids=range(12),
)
def test_what_cannot_be_read_says_why(read, monkeypatch, content, message):
    monkeypatch.setattr(table, "_FREE_BYTES", 2_000_000)
    monkeypatch.setattr(decoding, "MOST_CELL_CHARACTERS", 2_000_000)
    with pytest.raises(ValueError, match=message):
        read(content)


def shared_string():
    source, file = zipfile.ZipFile(io.BytesIO(workbook(["a"]))), io.BytesIO()
    rows = "".join(f'<row r="{n}"><c r="A{n}" t="s"><v>0</v></c></row>' for n in range(1, 20_000))
    parts = {name: source.read(name) for name in source.namelist()}
    parts["xl/worksheets/sheet1.xml"] = f"<worksheet><sheetData>{rows}</sheetData></worksheet>"
    parts["xl/sharedStrings.xml"] = f"<sst><si><t>{'word ' * 6400}</t></si></sst>"
    with source, zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as target:
        for name, content in parts.items():
            target.writestr(name, content)
    return file.getvalue()


def repeated_text(as_category):
    texts = pa.DictionaryArray.from_arrays([0] * 1000, ["word " * 200_000])
    pq.write_table(pa.table({"text": texts}), file := io.BytesIO(), store_schema=as_category)
    return file.getvalue()


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (shared_string, "unpacks to over"),
        (lambda: repeated_text(as_category=False), "unpacks to over"),
        (lambda: repeated_text(as_category=True), "unpacks to over"),
        (lambda: gzip.compress(b"text,label\n" + b"ab,c\n" * 1_000_000), "unpacks to over"),
        (lambda: parquet([dict.fromkeys(map(str, range(20_001)), 1)]), "over 20,000 columns"),
    ],
)
def test_limits_count_what_is_unpacked_in_memory(read, monkeypatch, make, message):
    monkeypatch.setattr(table, "_FREE_BYTES", 20_000_000)
    with pytest.raises(ValueError, match=message):
        read(make())


SETS = [("a", "b"), (), ("b",)]


@pytest.mark.filterwarnings("ignore::larm.LarmWarning")
@pytest.mark.parametrize(
    ("content", "flags"),
    [
        (json.dumps([{"text": "x", "label": own} for own in SETS]), {"multi_label": True}),
        (parquet([{"text": "x", "label": own} for own in SETS]), {"multi_label": True}),
        ("__label__a x __label__b\nx\n__label__b x\n", {"multi_label": True}),
        ("text,label\nx,a | b\nx,\nx,b\n", {"separator": "|"}),
    ],
    ids=["json", "parquet", "fasttext", "csv"],
)
def test_lists_of_labels(tmp_path, content, flags):
    (tmp_path / "data").write_bytes(content.encode() if isinstance(content, str) else content)
    source = Source(str(tmp_path / "data"))
    assert read_labelled(source, **flags)[:2] == (["x"] * 3, SETS)
    assert joined([*stream_labelled(source, separator=flags.get("separator"))]).labels == SETS


@pytest.mark.filterwarnings("ignore::larm.LarmWarning")
def test_shards_stream_in_batches_with_each_rows_place(tmp_path):
    (tmp_path / "a.csv").write_text(CSV + BODY * 999, "utf-8")
    (tmp_path / "b.csv").write_text('text,label\n"two\nlines",x\nlast,y\n')
    first, last = stream_labelled(Source(str(tmp_path)))
    assert first.labels + last.labels == [*LABELS * 1000, "x", "y"]
    extras = read_labelled(Source(str(tmp_path)), numbered=True).extras
    assert extras["line"][-3:] == [12_001, 2, 4]
    assert extras["file"][-3:-1] == [str(tmp_path / "a.csv"), str(tmp_path / "b.csv")]


@pytest.mark.parametrize("mark", ",;|")
@pytest.mark.parametrize("kinds", [3, 100])
def test_labels_that_share_a_second_part_stay_whole(read, train, mark, kinds):
    random = Random(0)
    shops = [f"shop{at % 2}{mark}kind{at}" for at in range(kinds)]
    shops += [f"shop{at}{mark}other" for at in range(2)] * (kinds // 3)
    labels = random.choices(shops, [1 / (1 + at % kinds) for at in range(len(shops))], k=600)
    lines = (
        f"__label__{y} {' '.join(x.split()[:9])}\n"
        for y, x in zip(labels, train.texts[:600], strict=True)
    )
    assert read("".join(lines))[1] == labels


@pytest.mark.parametrize("mark", ",;|")
def test_a_table_may_spell_its_labels_as_fasttext_does(read, mark):
    random = Random(0)
    firsts = random.choices(
        [f"word{at}" for at in range(99)], [1 / at for at in range(1, 100)], k=600
    )
    labels = random.choices(["__label__a", "__label__b"], k=600)
    texts = [f"{first} {random.choice(TEXTS)}" for first in firsts]
    found = read("".join(f"{y}{mark}{x}\n" for y, x in zip(labels, texts, strict=True)))
    assert found[0] == texts
    assert "--format fasttext" in found[2]


def test_a_second_column_of_the_labels_name_is_not_dropped(read):
    with pytest.raises(ValueError, match="say --label Labels --label Labels_3"):
        read("text,Labels,Labels\n" + "".join(f"{x},{y},late\n" for y, x in PAIRS))
    assert read(None, label=("Labels", "Labels_3"))[1] == [(label, "late") for label in LABELS]


def test_json_rows_without_names_are_refused(read):
    with pytest.raises(ValueError, match="no names"):
        read(json.dumps(PAIRS))


def test_a_bad_row_in_a_partition_can_be_skipped(read, tmp_path):
    (folder := tmp_path / "data" / "label=a").mkdir(parents=True)
    (folder / "0.jsonl").write_text('{"text": "one"}\n{"text": }\n{"text": "two"}\n')
    assert read(None, skip_bad_rows=True)[:2] == (["one", "two"], ["a", "a"])


@pytest.mark.parametrize(
    "content",
    [
        CSV,
        '"label","text"\n' + BODY,
        "".join(f"{json.dumps(record)}\n" for record in RECORDS),
        "".join(f"__label__{label[-2:]} {text}\n" for label, text in PAIRS),
    ],
)
def test_joined_files_each_have_a_byte_order_mark(read, content):
    assert read(f"\ufeff{content}" * 3)[0] == TEXTS * 3


@pytest.mark.parametrize("name", ["latin1", "latin-1", "ISO-8859-1"])
def test_latin_1_has_every_byte(read, name):
    content = CSV.replace("again", "\x81gain").encode("latin1")
    assert read(content, encoding=name)[0][0] == TEXTS[0].replace("again", "\x81gain")


@pytest.mark.parametrize("first", ["# exported today", 'xt": "the tail of a record"}'])
def test_a_bad_first_line_of_json_can_be_skipped(read, first):
    content = "\n".join([first, *map(json.dumps, RECORDS)])
    assert read(content, "a.jsonl", skip_bad_rows=True)[0] == TEXTS


def test_a_shard_with_its_text_under_another_key_is_refused(read, tmp_path):
    (tmp_path / "data").mkdir()
    lines = "".join(f"{json.dumps(record)}\n" for record in RECORDS)
    (tmp_path / "data" / "a.jsonl").write_text(lines * 2)
    (tmp_path / "data" / "b.jsonl").write_text(lines.replace('"text"', '"content"'))
    with pytest.raises(ValueError, match=r"b.jsonl, line 1 .* say --text text --text content"):
        read(None)
    assert read(None, text=("text", "content"))[0] == TEXTS * 3
