import csv
import datetime
import io
import json
import os
import signal
import subprocess
import sys
import time
import tracemalloc
from functools import partial
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from helpers import LARM, assert_refused, run_python
from hypothesis import given
from hypothesis import strategies as st

from larm.tables import batches, printing

DATA = 'id,label,text,input_label\n-1,mine,"=SUM(1)\u2028goal",x\n+2.5,@you,,-y\n'


@pytest.fixture
def predict(cli, news):
    return lambda *arguments, stdin="": cli("predict", news / "news.larm", *arguments, stdin=stdin)


def test_every_input_column_is_carried_and_none_is_overwritten(predict):
    first, second = map(json.loads, predict(stdin=DATA).stdout.splitlines())
    assert (first["label"], first["input_input_label"], first["input_label"]) == (
        "sports",
        "mine",
        "x",
    )
    assert (first["text"], second["reason"]) == ("=SUM(1)\u2028goal", "no_evidence")


def test_only_a_records_own_key_yields(predict):
    own = [
        {"label": "a"},
        {"label": "label"},
        {"in": {"label": 1}, "label": 2},
        {"in": {"label": 1}},
    ]
    data = "".join(json.dumps({"text": "goal", **fields}) + "\n" for fields in own)
    rows = [
        dict([*json.loads(line).items()][6:]) for line in predict(stdin=data).stdout.splitlines()
    ]
    assert rows == [{k.replace("label", "input_label"): v for k, v in r.items()} for r in own]


def test_odd_values_stay_valid_json(predict):
    data = '{"text": "a", "n": NaN}\n{"text": "\\ud800", "n": [NaN, 99999999999999999999999]}\n'
    rows = [json.loads(line) for line in predict(stdin=data).stdout.splitlines()]
    assert [(row["text"], row["n"]) for row in rows] == [
        ("a", None),
        ("\ud800", [None, 10**23 - 1]),
    ]


def test_csv_cannot_run_as_a_formula_but_numbers_stay_numbers(predict, tmp_path):
    predict("-o", tmp_path / "out.csv", stdin=DATA)
    with (tmp_path / "out.csv").open(encoding="utf-8", newline="") as file:
        rows = [row[5:] for row in csv.reader(file)]
    assert rows[1:] == [["-1", "mine", "'=SUM(1)\u2028goal", "x"], ["+2.5", "'@you", "", "'-y"]]


def test_parquet_keeps_the_types_of_its_columns(predict, model, tmp_path):
    table = pa.table(
        {
            "text": ["goal", None],
            "day": [datetime.date(2020, 1, 1), None],
            "count": pa.array([None, None], pa.int8()),
            "tags": [[{"a": 1}], []],
        }
    )
    pq.write_table(table, tmp_path / "in.parquet")
    predict(tmp_path / "in.parquet", "-o", tmp_path / "out.parquet")
    found = pq.read_table(tmp_path / "out.parquet")
    assert found.select(table.column_names) == pq.read_table(tmp_path / "in.parquet")
    assert found["confidence"].to_pylist() == model.classify(["goal", ""]).confidences.tolist()


@pytest.mark.parametrize(
    "lines",
    [
        ['"Well, yes", he said', "", "shares fell, again", "goal"],
        ["Question?", "Oil prices rose"],
        ["Question, how do I reset it", "Thanks, that worked", "Hi, my printer is broken"],
    ],
)
def test_plain_lines_are_texts_even_with_commas_quotes_and_blanks(predict, lines):
    rows = map(json.loads, predict(stdin="\n".join(lines)).stdout.splitlines())
    assert [row["text"] for row in rows] == lines


def test_json_fields_that_come_late_are_kept_or_refused(predict, tmp_path, monkeypatch):
    monkeypatch.setattr(batches, "BATCH_BYTES", 1000)
    data = '{"text": "a"}\n' * 700 + '{"text": "b", "late": {"x": [1]}}\n'
    assert json.loads(predict(stdin=data).stdout.splitlines()[-1])["late"] == {"x": [1]}
    assert_refused(predict("-o", tmp_path / "out.csv", stdin=data), "write .jsonl")


def test_a_field_of_mixed_types_becomes_text_in_parquet(predict, tmp_path, monkeypatch):
    monkeypatch.setattr(batches, "BATCH_BYTES", 30)
    data = '{"text": "a", "code": 1}\n{"text": "b", "code": "007"}\n'
    assert "'code', so it is text" in predict("-o", tmp_path / "out.parquet", stdin=data).stderr
    assert pq.read_table(tmp_path / "out.parquet")["code"].to_pylist() == ["1", "007"]


@pytest.mark.parametrize("name", ["out.jsonl", "out.csv", "out.parquet"])
def test_a_late_error_leaves_the_old_output(predict, tmp_path, name):
    (tmp_path / name).write_text("old")
    done = predict("-o", tmp_path / name, stdin="id,text\n" + "1,a b\n" * 10_000 + '2,"open\n')
    assert_refused(done, "line 10,002")
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [(name, "old")]


@pytest.mark.parametrize("flags", [(), ("--top-k", 2), ("--probabilities", "--prefix", "p_")])
@pytest.mark.parametrize("name", ["news.larm", "tags.larm"])
def test_no_rows_give_the_header_and_the_types_of_some(cli, news, tagger, tmp_path, name, flags):
    for stem, data in ("none", "id,text\n"), ("some", "id,text\n1,a late goal\n"):
        for suffix in "csv", "parquet":
            cli("predict", news / name, "-o", tmp_path / f"{stem}.{suffix}", *flags, stdin=data)
    header, _ = (tmp_path / "some.csv").read_text().splitlines()
    assert (tmp_path / "none.csv").read_text().splitlines() == [header]
    schema = pq.read_schema(tmp_path / "none.parquet")
    assert schema == pq.read_schema(tmp_path / "some.parquet")
    assert "null" not in str(schema)


def test_sparks_far_dates_stay(predict, tmp_path):
    table = pa.table({"text": ["goal"], "until": [datetime.datetime(9999, 12, 31)]})
    path = tmp_path / "in.parquet"
    pq.write_table(table, path, use_deprecated_int96_timestamps=True, store_schema=False)
    assert json.loads(predict(path).stdout)["until"] == "9999-12-31T00:00:00"
    predict(path, "-o", tmp_path / "out.parquet")
    found = pq.read_table(tmp_path / "out.parquet", coerce_int96_timestamp_unit="us")
    assert found["until"] == table["until"]


def test_nanoseconds_stay_without_pandas(news, tmp_path):
    times = pa.array([1_577_836_800_123_456_789], pa.timestamp("ns"))
    nested = pa.StructArray.from_arrays([pa.ListArray.from_arrays([0, 1], times)], ["seen"])
    pq.write_table(pa.table({"text": ["goal"], "meta": nested}), tmp_path / "in.parquet")
    code = (
        "import atexit, sys, larm.cli; atexit.register(lambda: print('pandas' in sys.modules));"
        "larm.cli.main()"
    )
    found = run_python(code, "predict", news / "news.larm", tmp_path / "in.parquet").splitlines()
    assert json.loads(found[0])["meta"] == {"seen": ["2020-01-01 00:00:00.123456789"]}
    assert found[1] == "False"


def test_a_repeated_key_and_a_binary_text_are_read(predict, tmp_path):
    pq.write_table(pa.table({"text": ["a late goal, olé".encode()]}), tmp_path / "in.parquet")
    twice = '{"text": "shares fell", "text": "a late goal, olé"}'
    first, second = (
        json.loads(done.stdout) for done in (predict(tmp_path / "in.parquet"), predict(stdin=twice))
    )
    assert first == second
    assert (first["label"], first["text"]) == ("sports", "a late goal, olé")


@pytest.mark.parametrize("suffix", ["csv", "jsonl"])
def test_a_huge_integer_stays_exact(predict, tmp_path, suffix):
    data = json.dumps({"text": "goal", "label": 10**30 + 1})
    predict("-o", tmp_path / f"out.{suffix}", stdin=data)
    assert str(10**30 + 1) in (tmp_path / f"out.{suffix}").read_text()


@given(st.lists(st.text(st.sampled_from('aé😀"\\,\n\r\t\0\x1f =-1\u2028'))))
def test_arrows_printing_reads_back(texts):
    column = pa.array([*texts, None], pa.string())
    lists = pa.array([[text, None] for text in texts] + [None], pa.list_(pa.string()))
    lines = printing.json_lines(["a", 'b"'], [column, lists]).splitlines()
    assert [*map(json.loads, lines)] == pa.table({"a": column, 'b"': lists}).to_pylist()
    content = printing.csv_lines([column, column], ",").decode()
    cells = [row[1].removeprefix("'") for row in csv.reader(io.StringIO(content, newline=""))]
    assert cells == [*texts, ""]


def test_memory_does_not_grow_with_the_rows(predict, tmp_path, monkeypatch):
    monkeypatch.setattr(batches, "BATCH_BYTES", 20_000)

    def peak(rows):
        (tmp_path / "in.csv").write_text("id,text\n" + f"1,{'word ' * 400}\n" * rows)
        tracemalloc.start()
        predict(tmp_path / "in.csv", "-o", tmp_path / "out.jsonl")
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    peak(2000)  # with the imports
    assert peak(20_000) < 1.2 * peak(2000)


def test_a_record_keeps_exactly_its_own_fields(predict, tmp_path):
    records = [{"text": "goal", f"key{at}": {"a": [at]}} for at in range(50)]
    data = "".join(f" {json.dumps(record)} \r\n" for record in records)
    found = map(json.loads, predict(stdin=data).stdout.splitlines())
    assert [dict([*row.items()][5:]) for row in found] == records
    predict("-o", tmp_path / "out.parquet", stdin=data)
    assert pq.read_table(tmp_path / "out.parquet")["key1"][1].as_py() == {"a": [1]}


def test_unicodes_line_breaks_do_not_split_a_record(predict):
    texts = ["© a\u2029b ©", "\x85", "\u2028é"]
    data = "".join(json.dumps({"text": text}, ensure_ascii=False) + "\n" for text in texts)
    assert [json.loads(line)["text"] for line in predict(stdin=data).stdout.splitlines()] == texts


def test_rankings_and_a_prefix(predict, model, tmp_path):
    flags = "--top-k", 2, "--probabilities", "--prefix", "p_"
    row = json.loads(predict(*flags, stdin=DATA).stdout.splitlines()[0])
    labels, shares = model.classify([row["text"]]).top(2)
    assert (row["p_top_labels"], row["p_top_probabilities"]) == (*labels.tolist(), *shares.tolist())
    assert (row["label"], row["p_probabilities"]["sports"]) == ("mine", row["p_confidence"])
    predict(*flags, "-o", tmp_path / "out.csv", stdin=DATA)
    with (tmp_path / "out.csv").open(encoding="utf-8", newline="") as file:
        flat = next(csv.DictReader(file))
    assert flat["p_top_labels.1"] == labels[0, 1]
    assert float(flat["p_probabilities.sports"]) == shares[0, 0]


def test_an_unsure_text_has_no_label(predict, model, test, tmp_path):
    texts = ["", test.texts[0]]
    data = "".join(json.dumps({"text": text}) + "\n" for text in texts)
    predict("--precision", 0.99, "-o", tmp_path / "out.parquet", stdin=data)
    found = pq.read_table(tmp_path / "out.parquet").to_pydict()
    assert found["label"] == model.classify(texts, precision=0.99).labels.tolist()
    assert (found["label"][0], found["reason"][0]) == (None, "unsure")
    assert_refused(predict("--precision", 2, stdin=data), "precision")


def test_label_sets_are_lists_or_joined(cli, news, tagger, tags, tmp_path):
    texts = ["", *tags.texts[:20]]
    expected, data = tagger.classify(texts).label_sets, json.dumps(texts)
    assert {0, 2} <= {*map(len, expected)}
    for name in "out.csv", "out.jsonl", "out.parquet":
        cli("predict", news / "tags.larm", "-o", tmp_path / name, stdin=data)
    with (tmp_path / "out.csv").open(encoding="utf-8", newline="") as file:
        assert [row["labels"] for row in csv.DictReader(file)] == [*map("|".join, expected)]
    lines = (tmp_path / "out.jsonl").read_bytes().splitlines()
    assert [tuple(json.loads(line)["labels"]) for line in lines] == expected
    assert [*map(tuple, pq.read_table(tmp_path / "out.parquet")["labels"].to_pylist())] == expected


@pytest.mark.parametrize(
    ("header", "line"), [("", "{}\n"), ("id,text\n", "1,{}\n"), ("", '{{"text": "{}"}}\n')]
)
def test_a_slow_pipe_is_answered_line_by_line(news, header, line):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
    with subprocess.Popen([*LARM, "predict", news / "news.larm"], **pipes) as process:
        process.stdin.write(header)
        for text in "the striker scored a late goal", "shares in the bank fell":
            process.stdin.write(line.format(text))
            assert json.loads(process.stdout.readline())["text"] == text


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGHUP])
def test_a_signal_leaves_no_draft(news, tmp_path, ending):
    command = [*LARM, "predict", news / "news.larm", "-o", tmp_path / "out.csv"]
    as_usual = partial(signal.signal, ending, signal.SIG_DFL)  # also under nohup
    with subprocess.Popen(command, stdin=subprocess.PIPE, preexec_fn=as_usual) as process:
        process.stdin.write(b"a late goal\n")
        process.stdin.flush()
        while not any(tmp_path.iterdir()) and process.poll() is None:
            time.sleep(0.02)
        process.send_signal(ending)
        assert process.wait() == 128 + ending
    assert not any(tmp_path.iterdir())


def test_a_signal_that_a_library_swallows_comes_again():
    code = """
import contextlib, signal, time, larm.cli, larm.cli.app
def run():
    with contextlib.suppress(BaseException):
        signal.raise_signal(signal.SIGTERM)
    time.sleep(60)
larm.cli.app.run = run
larm.cli.main()
"""
    assert subprocess.run([sys.executable, "-c", code]).returncode == 128 + signal.SIGTERM


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_a_failed_write_names_its_file(predict):
    assert_refused(predict("-o", "/dev/full", stdin=DATA), "/dev/full: No space")


def test_the_output_is_not_appended_to_the_input(news, tmp_path):
    (data := tmp_path / "rows.txt").write_text("a late goal\n")
    with data.open("a") as output:
        command = [*LARM, "predict", news / "news.larm", data]
        done = subprocess.run(command, stdout=output, stderr=subprocess.PIPE, text=True)
    assert_refused(done, "also an input")
    assert data.read_text() == "a late goal\n"


def test_control_characters_do_not_reach_a_terminal(news):
    text, (screen, terminal) = "a\x1b[2J\x9b\u202e\x7fgoal", os.openpty()
    data = json.dumps({"text": text}, ensure_ascii=False).encode()
    subprocess.run([*LARM, "predict", news / "news.larm"], input=data, stdout=terminal, check=True)
    shown = os.read(screen, 4000).decode().strip()
    os.close(screen)
    os.close(terminal)
    assert shown.isprintable()
    assert json.loads(shown)["text"] == text
