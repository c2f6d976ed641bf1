"""No wrong corpus with exit 0."""

import datetime
import gzip
import json
import os
import shutil
import socket
import threading
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from fasttext_models import trained
from helpers import assert_refused
from shards import NAMES, SPORTS, files, read, records, write
from xopen import xopen

from larm.corpus import lease
from larm.corpus.journal import Journal
from larm.corpus.shards import Part, find_shards
from larm.errors import InputError
from larm.tables.folder import JOURNAL


@pytest.fixture(autouse=True)
def quick_beats(monkeypatch):
    monkeypatch.setattr(lease, "_BEAT", 0.2)


def test_of_runs_that_start_together_with_other_settings_one_gets_the_folder(raw, out):
    shards, entered = find_shards([str(raw)], [str(out)]), []
    start, end = threading.Barrier(6), threading.Barrier(6)

    def claim(number):
        start.wait()
        try:
            with Journal(str(out), {"--keep": number}, Part(number, 6)).claimed(shards):
                entered.append(number)
                end.wait()
        except InputError as error:
            entered.append("another --keep" in str(error))
            end.wait()

    threads = [threading.Thread(target=claim, args=[number]) for number in range(1, 7)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert sorted(type(own).__name__ for own in entered if own) == ["bool"] * 5 + ["int"]


def test_a_receipt_of_other_settings_does_not_count(run, raw, out, tmp_path):
    run(raw)
    run(raw, keep="tech", to=tmp_path / "tech")
    shutil.copy(tmp_path / "tech" / JOURNAL / "settings.json", out / JOURNAL)
    assert run(raw, keep="tech").summary["resumed"] == 0
    assert files(out) == files(tmp_path / "tech")


def test_the_whole_model_counts_among_the_settings(run, raw, tmp_path):
    trained(path := tmp_path / "model.bin", classes=2, bucket=20_000, wordNgrams=2)
    run(raw, keep="c0", model=path)
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content)
    assert_refused(run(raw, keep="c0", model=path, code=2), "another model")


@pytest.mark.parametrize(("part", "code"), [("1/2", 2), ("1/1", 2), ("2/2", 0)])
def test_a_part_that_is_running_is_not_started_again(run, raw, out, part, code):
    run(raw, "--part", "1/2")
    settings = json.loads((out / JOURNAL / "settings.json").read_text())
    with Journal(str(out), settings, Part(1, 2)).claimed(find_shards([str(raw)], [str(out)])):
        done = run(raw, "--part", part, code=code)
    assert (f"another larm filter, process {os.getpid()}" in done.stderr) == bool(code)


def test_the_lease_of_a_run_that_died_on_another_machine_runs_out(run, raw, out):
    (out / JOURNAL).mkdir(parents=True)
    dead = {"host": f"not-{socket.gethostname()}", "process": 1, "time": 0}
    (out / JOURNAL / "lease-0-1-1").write_text(json.dumps(dead))
    assert run(raw).summary["rows"] == 300
    assert not [*out.rglob("lease*")]


def test_a_journal_of_an_earlier_release_is_refused(run, raw, out):
    (out / JOURNAL).mkdir(parents=True)
    (out / JOURNAL / "settings.json").write_text('{"model": [1, 2, 3], "--keep": ["sports"]}')
    assert_refused(run(raw, code=2), "another release of larm")


@pytest.mark.parametrize("choice", [("--min-score", 0), ("--top", 0.5)])
@pytest.mark.parametrize("change", ["compress", "remove", "leave out", "add a folder"])
def test_the_folder_holds_what_the_summary_counts(run, raw, out, tmp_path, change, choice):
    choice = *choice, "--rejected", tmp_path / "cut"
    run(raw, *choice)
    (out / "notes.txt").write_text("mine")
    inputs = [raw]
    if change == "compress":
        write(raw / "a.jsonl.gz", read(raw / "a.jsonl"))
    if change in ("compress", "remove"):
        (raw / "a.jsonl").unlink()
    if change == "leave out":
        inputs = [raw / "deep"]
    if change == "add a folder":
        inputs.append(write(tmp_path / "more" / "g.jsonl", [{"text": SPORTS}]).parent)
    summary = run(*inputs, *choice).summary
    (out / "notes.txt").unlink()
    assert (len(files(out)), len(records(out))) == (summary["shards"], summary["kept"])
    assert len(records(tmp_path / "cut")) == summary["rows"] - summary["kept"]


def test_only_what_larm_wrote_is_removed(run, raw, out):
    run(raw)
    write(out / "mine.jsonl", [{"text": "mine"}])
    write(out / "a.jsonl", [{"text": "edited"}])
    (raw / "a.jsonl").unlink()
    assert_refused(run(raw, code=2), "a.jsonl has no input any more, but was changed")
    (out / "a.jsonl").rename(out / "edited.txt")
    assert "not of this run: mine.jsonl" in run(raw).stderr
    assert {"mine.jsonl", "edited.txt"} < files(out).keys()


@pytest.mark.parametrize("given", ["", "/*", "/**/*.*"])
def test_an_earlier_output_is_no_input(run, raw, out, given):
    (raw / "_SUCCESS").unlink()
    run(raw, "--rejected", raw / "cut", to=raw / "first")
    done = run(f"{raw}{given}", "--score-field", "again")
    assert (done.summary["rows"], list(files(out))) == (300, NAMES)
    assert "12 files that are the output of an earlier run" in done.stderr


def test_whatever_may_be_a_shard_is_read_or_named(run, tmp_path, out):
    shards = ["_00001.jsonl", "_misc/00002.jsonl", "license.jsonl", "one.json", "readme.parquet"]
    others = [
        ".hidden.jsonl",
        "_temporary/0/a.jsonl",
        "notes.txt",
        "rows.jsonl.lz4",
        "a_stats.json",
    ]
    for name in *shards, *others, "_SUCCESS", "README.md":
        write(tmp_path / "raw" / name, [{"text": SPORTS}])
    (tmp_path / "raw" / "a_stats.json").write_text(json.dumps({"count": 20}, indent=4))
    done = run(tmp_path / "raw")
    assert list(files(out)) == shards
    assert "left out 5 files" in done.stderr
    assert all(name in done.stderr for name in others)


@pytest.mark.parametrize("name", ["b.jsonl", "b.parquet"])
@pytest.mark.parametrize(("key", "strays"), [("content", 85), ("inhalt", 5), ("x", 100)])
def test_a_shard_with_its_text_elsewhere_fails(run, tmp_path, out, name, key, strays):
    write(tmp_path / "raw" / "a.jsonl", [{"text": SPORTS}])
    rows = [{"text": SPORTS, key: None}] * (100 - strays) + [{key: SPORTS}] * strays
    write(tmp_path / "raw" / name, rows)
    assert_refused(run(tmp_path / "raw", code=2), name, f"--text text --text {key}")
    assert list(files(out)) == ["a.jsonl"]
    both = run(tmp_path / "raw", "--text", "text", "--text", key, to=tmp_path / "both")
    assert both.summary["kept"] == 101


def test_a_shard_that_mostly_lacks_its_text_fails(run, tmp_path):
    path = write(tmp_path / "a.jsonl", [{"text": SPORTS}] * 10 + [{"t": "a goal"}] * 30)
    assert_refused(run(path, code=2), "30 of 40 rows have no text")
    assert run(path, "--skip-bad-rows").summary["empty"] == 30


def test_a_run_that_did_nothing_does_not_bar_its_correction(run, tmp_path):
    path = write(tmp_path / "a.jsonl", [{"text": SPORTS}] * 600 + [{"body": SPORTS}])
    run(path, code=2)
    assert run(path, "--text", "text", "--text", "body").summary["kept"] == 601


def test_a_web_archive_is_called_by_its_name(run, tmp_path):
    (tmp_path / "raw").mkdir()
    (tmp_path / "raw" / "a.warc.wet.gz").write_bytes(gzip.compress(b"WARC/1.0\r\n\r\nA page"))
    done = run(tmp_path / "raw", code=2)
    assert "is a web archive (WARC or WET)" in done.stderr
    assert "--skip-bad-rows" not in done.stderr


def test_long_lines_and_stray_bytes_can_be_skipped(run, tmp_path, out, monkeypatch):
    monkeypatch.setattr("larm.tables.decoding.MOST_CELL_CHARACTERS", 50_000)
    good, long = (json.dumps({"text": text}).encode() for text in (SPORTS, SPORTS * 2000))
    (path := tmp_path / "a.jsonl").write_bytes(
        b"\n".join([good, long, good, b'"\xff"', good, long])
    )
    assert_refused(run(path, code=2), "line 2: a cell or line is over the limit")
    done = run(path, "--skip-bad-rows")
    assert (done.summary["rows"], done.summary["bad"], len(records(out))) == (6, 3, 3)
    assert "line 4: these bytes are not utf-8" in done.stderr


def test_zstd_output_has_a_checksum(run, raw, out):
    run(raw, "--min-score", 0)
    content = bytearray((out / NAMES[2]).read_bytes())
    content[-1] ^= 1
    (out / NAMES[2]).write_bytes(content)
    with pytest.raises(Exception, match="checksum"), xopen(out / NAMES[2], threads=0) as file:
        file.read()


def test_a_top_share_that_keeps_no_row_says_so(run, raw):
    assert "--top 0.001 keeps no row of these 300" in run(raw, "--top", 0.001).stderr


def test_what_spark_wrote_shows_spark_the_score_and_keeps_its_types(cli, news, tmp_path):
    """The file has an INT96 timestamp, one without a zone and a variant, in Hadoop's LZ4."""
    path = Path(__file__).with_name("spark.lz4.parquet")
    flags = "--keep", "sports", "--min-score", 0, "--score-field", "meta.quality"
    assert cli("filter", news / "news.larm", path, "-o", tmp_path, *flags).returncode == 0
    before, after = (
        json.loads(pq.read_schema(own).metadata[b"org.apache.spark.sql.parquet.row.metadata"])
        for own in (path, tmp_path / path.name)
    )
    added = after["fields"][-1]["type"]["fields"].pop()
    assert (added["name"], added["type"], after) == ("quality", "double", before)
    found = pq.read_table(tmp_path / path.name)
    assert found.schema.field("instant").type == pa.timestamp("us", "UTC")
    assert found.schema.field("local").type == pa.timestamp("us")
    assert found["instant"][0].as_py() == datetime.datetime(9999, 12, 31, tzinfo=datetime.UTC)


def test_a_field_that_all_rows_have_is_no_stray_text(run, tmp_path):
    rows = [{"text": text, "raw_content": SPORTS} for text in (SPORTS, "", None, SPORTS)]
    assert run(write(tmp_path / "a.jsonl", rows)).summary["empty"] == 2


@pytest.mark.parametrize(
    "content",
    [f"id,text\n1,{SPORTS}\n", json.dumps([{"text": SPORTS}] * 3, indent=1), '{"text": [1]}\n' * 3],
)
def test_skipping_does_not_pass_a_shard_without_a_sound_row(run, tmp_path, out, content):
    write(tmp_path / "raw" / "a.jsonl", [{"text": SPORTS}])
    (tmp_path / "raw" / "b.jsonl").write_text(content)
    assert_refused(run(tmp_path / "raw", "--skip-bad-rows", code=2), "b.jsonl")
    assert list(files(out)) == ["a.jsonl"]


def test_an_earlier_output_is_no_input_although_the_shell_names_it(run, raw, out):
    (raw / "_SUCCESS").unlink()
    run(raw, to=raw / "first")
    assert run(*raw.iterdir(), "--score-field", "again").summary["rows"] == 300


@pytest.mark.parametrize("given", ["", "/*.json*"])
@pytest.mark.parametrize(
    "about", [{"count": 20}, [{"step": "reader", "rows": 20}], {"description": SPORTS}]
)
def test_statistics_beside_the_shards_are_left_out(run, tmp_path, about, given):
    write(tmp_path / "raw" / "a.jsonl", [{"text": SPORTS}])
    (tmp_path / "raw" / "stats.json").write_text(json.dumps(about))
    done = run(f"{tmp_path / 'raw'}{given}")
    assert (done.summary["shards"], "stats.json" in done.stderr) == (1, True)


@pytest.mark.parametrize("name", ["stats.jsonl", "manifest.json", "run_summary.jsonl.gz"])
def test_a_manifest_is_left_out_but_a_shard_of_that_name_is_read(run, tmp_path, name):
    write(tmp_path / "raw" / "a.jsonl", [{"text": SPORTS}])
    write(tmp_path / "raw" / name, [{"shard": "a.jsonl", "rows": 1}] * 3)
    done = run(tmp_path / "raw")
    assert (done.summary["rows"], name in done.stderr) == (1, True)
    write(tmp_path / "raw" / name, [{"text": SPORTS}] * 3)
    assert run(tmp_path / "raw").summary["rows"] == 4


def test_naming_one_shard_does_not_remove_the_others_output(run, raw, out):
    run(raw)
    before = files(out)
    assert_refused(run(raw / "a.jsonl", code=2), "give all inputs in one command")
    assert files(out) == before


@pytest.mark.parametrize("folder", ["", "s3:/bucket/out"])
def test_a_mangled_name_is_no_folder(run, raw, tmp_path, monkeypatch, folder):
    monkeypatch.chdir(tmp_path)
    assert_refused(run(raw, to=folder, code=2), "neither a path nor a URL")
    assert [*tmp_path.iterdir()] == [raw]


def test_a_packed_namesake_with_other_rows_is_named_and_read(run, raw, out):
    write(raw / "a.jsonl.zst", [{"text": SPORTS}])
    done = run(raw)
    assert "a.jsonl.zst is also there unpacked" in done.stderr
    assert (done.summary["rows"], sorted(files(out))) == (301, sorted([*NAMES, "a.jsonl.zst"]))


@pytest.mark.parametrize(("copy", "rows"), [("a.jsonl", 900), ("a.jsonl", 2), ("a.jsonl.gz", 900)])
def test_a_copy_of_a_packed_shard_is_not_read_twice(run, cli, news, tmp_path, out, copy, rows):
    folder, content = tmp_path / "raw", [{"id": at, "text": SPORTS} for at in range(900)]
    write(folder / "a.jsonl.zst", content)
    write(folder / copy, content[:rows])
    predicted = cli("predict", news / "news.larm", folder)
    for done in run(folder, code=2), run(*folder.iterdir(), code=2), predicted:
        assert_refused(done, "its rows would be read twice")
    assert not out.exists()
    assert run(folder / "*.zst").summary["rows"] == 900


def test_a_report_without_a_folder_is_refused_before_any_work(run, raw, out):
    assert_refused(run(raw, "--report", out / "new" / "r.html", code=2), "does not exist")
    assert not out.exists()


def test_other_commands_leave_out_an_output_beside_its_input(run, cli, news, tmp_path):
    write(tmp_path / "data" / "raw" / "a.jsonl", [{"text": SPORTS}] * 3)
    write(tmp_path / "elsewhere" / "a.jsonl", [{"text": SPORTS}] * 2)
    run(tmp_path / "data" / "raw", to=tmp_path / "data" / "copy")
    run(tmp_path / "elsewhere", to=tmp_path / "data" / "new")
    done = cli("predict", news / "news.larm", tmp_path / "data")
    assert (done.stdout.count("\n"), "copy/a.jsonl" in done.stderr) == (5, True)
