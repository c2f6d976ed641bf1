import datetime
import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import fasttext
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from fasttext_models import lines, trained
from helpers import LARM, assert_refused
from scipy.stats import spearmanr
from serving import wait_until
from shards import NAMES, SPORTS, files, ids, read, records, times, write
from xopen import xopen

from larm.corpus import sampling
from larm.engine.decisions import Keep
from larm.engine.loop import Trace
from larm.engine.thresholds import first_stops
from larm.model.criterion import Criterion
from larm.tables.folder import JOURNAL


def test_shards_keep_name_and_format_and_get_whole_texts_scores(run, raw, out, whole, texts):
    scores = whole.probabilities[:, 3:].sum(axis=1)
    summary = run(raw, "--keep", "__label__tech", "--min-score", 0.9).summary
    assert {n: c[:2] for n, c in files(out).items()} == {n: files(raw)[n][:2] for n in NAMES}
    assert {r["id"]: r["score"] for r in records(out)} == {
        at: score for at, score in enumerate(scores) if score >= 0.9
    }
    assert (summary["rows"], summary["kept"]) == (300, (scores >= 0.9).sum())
    assert summary["share_read"] == 1
    shares, lengths = [*map(float, summary["quantiles"])], np.array([*map(len, texts)])
    expected = np.quantile(scores, shares, method="inverted_cdf")
    assert [*summary["quantiles"].values()] == expected.tolist()
    assert summary["length_correlation"] == pytest.approx(spearmanr(scores, lengths).statistic)
    assert summary["characters"] == lengths.sum()
    assert summary["characters_kept"] == lengths[scores >= 0.9].sum()


def test_without_a_threshold_the_best_label_decides(cli, news, raw, out, whole):
    done = cli("filter", news / "news.larm", raw, "-o", out, "--keep", "sports", "--threads", 1)
    assert ids(out) == np.flatnonzero(whole.labels == "sports").tolist()
    assert f"{len(ids(out))} (" in done.stdout
    assert "90% quantile" in done.stdout


@pytest.mark.parametrize(
    ("inputs", "names"),
    [
        (["raw/deep/c.jsonl.zst"], ["c.jsonl.zst"]),
        (["raw/a.jsonl", "raw/deep", "raw/a.jsonl"], ["a.jsonl", *NAMES[2:4]]),
        (["raw/*/*.zst"], ["deep/c.jsonl.zst"]),
        (["raw/**/*.jsonl*"], [*NAMES[:3], NAMES[4]]),
        (["raw/**"], NAMES),
        (["raw/*"], NAMES),
        (["."], [f"raw/{name}" for name in NAMES]),
    ],
)
def test_names_start_at_the_inputs_common_folder(run, raw, out, monkeypatch, inputs, names):
    monkeypatch.chdir(raw.parent)
    for _ in range(2):  # The output is never taken for input.
        run(*inputs)
        assert list(files(out)) == names


def test_only_side_files_are_left_out_and_a_delta_table_is_refused(run, tmp_path, out):
    for name in "license/a.jsonl", "_temporary/a.jsonl", "dataset_info.json":
        write(tmp_path / "raw" / name, [{"text": SPORTS}])
    run(tmp_path / "raw")
    assert list(files(out)) == ["license/a.jsonl"]
    (tmp_path / "raw" / "_delta_log").mkdir()
    for given in "raw", "ra*":
        assert_refused(run(tmp_path / given, code=2), "Delta table")


def test_a_record_keeps_its_bytes(run, tmp_path, out):
    text = SPORTS.encode()
    lines = [
        b'{ "n" : 1.10, "big": 123456789012345678901234567890,"text":"%b \\u00e9" }\r\n' % text,
        b'{"text": "%b \\ud83d", "x": NaN, "x": {}}  \n' % text,
        b'{"text": "%b \xe2\x80\xa8"}' % text,
    ]
    path = tmp_path / "odd.jsonl.zstd"
    with xopen(path, "wb", threads=0, format="zst") as file:
        file.write(b"\xef\xbb\xbf" + lines[0] + b" \n" + lines[1] + lines[2])
    assert run(path).summary["rows"] == 3
    assert (out / path.name).read_bytes()[:4] == path.read_bytes()[:4]
    with xopen(out / path.name, "rb", threads=0) as file:
        for line, kept in zip(lines, file, strict=True):
            score = b',"score":%a' % json.loads(kept.decode(errors="replace"))["score"]
            assert kept.replace(score, b"") == line.removesuffix(b"\n") + b"\n"


def test_parquet_keeps_its_types_and_compression(run, tmp_path, out):
    view = pa.string_view() if int(pa.__version__.split(".")[0]) >= 21 else pa.string()
    table = pa.table(
        {
            "page": [{"parts": [{"body": text}]} for text in (SPORTS, None, "Shares fell")],
            "kind": pa.array(["a", "b", "a"]).dictionary_encode(),
            "until": [datetime.datetime(9999, 12, 31)] * 3,
            "view": pa.array(["a long string, kept apart", "b", "c"], view),
            "small": pa.array([1, None, 3], pa.int8()),
        },
        metadata={"from": "a crawl"},
    )
    path = tmp_path / "part-00000"
    pq.write_table(table, path, compression="zstd", use_deprecated_int96_timestamps=True)
    assert run(path, "--text", "page.parts.0.body").summary["empty"] == 1
    with pq.ParquetFile(out / path.name, coerce_int96_timestamp_unit="us") as file:
        assert file.read().drop_columns("score").equals(table[:1])
        assert file.schema_arrow.metadata[b"from"] == b"a crawl"
        assert file.metadata.row_group(0).column(0).compression == "ZSTD"


@pytest.mark.parametrize("name", ["a.jsonl", "a.parquet"])
@pytest.mark.parametrize("choice", [(), ("--min-score", 0.01), ("--top", 1), ("--min-score", 0)])
def test_nothing_is_kept_by_its_prior(run, model, tmp_path, out, name, choice):
    texts = [SPORTS, "", " \n", None, "qqzzqq"]
    path = write(tmp_path / name, [*({"text": text} for text in texts), {}])
    summary = run(path, "--keep", model.classify([""])[0].label, *choice).summary
    assert [summary[n] for n in ("rows", "skipped", "empty", "no_evidence")] == [6, 5, 4, 1]
    scores = [record["score"] for record in records(out)]
    assert scores[0] > 0.5
    assert scores[1:] == [None] * (5 if choice == ("--min-score", 0) else 0)


def test_two_filters_chain_and_no_field_is_overwritten(run, raw, out, tmp_path):
    write(raw / "0.jsonl", [{"id": -1, "text": "Shares fell"}])  # Its output has no rows.
    run(raw)
    assert_refused(run(out, to=tmp_path / "next", code=2), "'score' already", "--score-field")
    run(out, "--score-field", "tech", "--min-score", 0, to=tmp_path / "next", keep="tech")
    assert list(files(tmp_path / "next")) == list(files(out))
    for first, second in zip(records(out), records(tmp_path / "next"), strict=True):
        assert second.pop("tech") < 0.5
        assert second == first
    late = write(tmp_path / "late.jsonl", [{"text": SPORTS}] * 600 + [{"text": SPORTS, "score": 3}])
    assert_refused(run(late, to=tmp_path / "late", code=2), "line 601 has a field 'score'")


def test_the_top_share_is_exact_and_classifies_once(run, raw, out, whole, monkeypatch):
    classified, judge = [], Criterion.judge

    def counting(criterion, texts, **options):
        classified.append(len(texts))
        return judge(criterion, texts, **options)

    monkeypatch.setattr(Criterion, "judge", counting)
    summary = run(raw, "--top", 0.33).summary
    best = np.argsort(-whole.probabilities[:, 3])[:99]
    assert ids(out) == sorted(best)
    assert summary["cutoff"] == whole.probabilities[best[-1], 3]
    assert sum(classified) == 300 + 1  # and one to compile


def test_ties_at_the_cutoff_go_to_the_earlier_rows(run, tmp_path, out):
    for at, name in enumerate(["a.jsonl", "b.parquet", "c.jsonl"]):
        write(tmp_path / "raw" / name, [{"id": 10 * at + n, "text": SPORTS} for n in range(10)])
    done = run(tmp_path / "raw", "--top", 0.5)
    assert done.summary["tie"] == {"rows": 30, "kept": 15}
    assert "inside a tie: 30 rows" in done.stderr
    assert ids(out) == list(range(15))


@pytest.mark.parametrize("choice", [("--min-score", 0.5), ("--top", 0.1)])
def test_parts_add_up_to_one_run(run, raw, out, tmp_path, choice):
    expected = run(raw, *choice, to=tmp_path / "once").summary
    if "--top" in choice:
        assert "waits for the scores of 3" in run(raw, *choice, "--part", "1/2", code=3).stderr
        assert not files(out)
    parts = [run(raw, *choice, "--part", part).summary for part in ("2/2", "1/2", "9/9")]
    assert [part["shards"] for part in parts] == [3, 3, 0]
    assert sum(part["kept"] for part in parts) == expected["kept"]
    assert files(out) == files(tmp_path / "once")


@pytest.mark.parametrize("choice", [("--min-score", 0.5), ("--top", 0.1)])
def test_damaged_shards_are_named_and_done_once_mended(run, raw, original, out, tmp_path, choice):
    for name in NAMES[1:]:
        content = (raw / name).read_bytes()
        (raw / name).write_bytes(content[: 0 if name.endswith("xz") else len(content) - 9])
    done = run(raw, *choice, code=2)
    assert_refused(done, *NAMES[1:])
    assert (done.summary["rows"], len(done.summary["failed"])) == (50, 5)
    assert list(files(out)) == NAMES[:1]
    shutil.copytree(original, raw, dirs_exist_ok=True)
    run(raw, *choice)
    run(raw, *choice, to=tmp_path / "once")
    assert files(out) == files(tmp_path / "once")


@pytest.mark.parametrize("choice", [(), ("--top", 0.4)])
def test_a_damaged_shards_earlier_output_goes(run, raw, out, choice):
    run(raw, *choice)
    (raw / NAMES[1]).write_bytes((raw / NAMES[1]).read_bytes()[:-9])
    assert run(raw, *choice, code=2).summary["kept"] == len(records(out))
    assert NAMES[1] not in files(out)


def test_one_odd_record_does_not_change_the_text_field(run, tmp_path, out):
    rows = [{"url": "a page", "text": text} for text in (SPORTS, {"a": "b"}, SPORTS)]
    (path := tmp_path / "a.jsonl").write_text("\n".join(map(json.dumps, rows)))
    done = run(path, "--skip-bad-rows")
    assert "from column 'text'" in done.stderr
    assert (done.summary["bad"], len(records(out))) == (1, 2)


@pytest.mark.parametrize("choice", [(), ("--top", 0.4)])
def test_bad_rows_fail_their_shard_unless_skipped(run, tmp_path, out, choice):
    good, path = json.dumps({"text": SPORTS}), tmp_path / "a.jsonl"
    path.write_text("\n".join([good, "", '{"text": "cut', "[1]", '{"text": ["a"]}', good]))
    assert_refused(run(path, *choice, code=2), "a.jsonl, line 3", "--skip-bad-rows")
    assert not files(out)
    done = run(path, *choice, "--skip-bad-rows")
    assert (done.summary["rows"], done.summary["bad"], len(records(out))) == (5, 3, 2)
    assert all(f"line {number}" in done.stderr for number in (3, 4, 5))


def test_only_what_changed_is_done_again(run, raw, out):
    first, before = run(raw).summary, times(out)
    assert run(raw).summary == first | {"resumed": 6}
    assert times(out) == before
    write(raw / NAMES[0], [{"id": -1, "text": SPORTS}])
    (out / NAMES[1]).unlink()
    (out / NAMES[2]).write_bytes(b"")
    done = run(raw)
    assert "Doing 3 shards again" in done.stderr
    assert [name for name, time in times(out).items() if time == before[name]] == NAMES[3:]
    assert [record["id"] for record in read(out / NAMES[0])] == [-1]


def test_other_work_in_the_folder_is_never_replaced(run, raw, out, tmp_path, model, test):
    run(raw)
    before = files(out)
    model.calibrate(*test).save(tmp_path / "other.larm")
    other = write(tmp_path / "other" / NAMES[0], [{"text": SPORTS}])
    assert_refused(run(raw, "--min-score", 0.5, code=2), "another --min-score")
    assert_refused(run(raw, keep="tech", code=2), "another --keep")
    assert_refused(run(raw, model=tmp_path / "other.larm", code=2), "another model")
    assert_refused(run(other, code=2), f"was made from {raw / NAMES[0]}")
    assert_refused(run(raw, to=raw, code=2), "is also an input")
    assert_refused(run(raw, to=other.parent, code=2), "no record of writing it")
    assert files(out) == before


@pytest.mark.parametrize(
    ("arguments", "phrase"),
    [
        (["--keep", "Sport"], "nearest are ['sports'"),
        (["--top", 10], "0.1 keeps a tenth"),
        (["--top", 0.1, "--min-score", 0.5], "not both"),
        (["--min-score", "nan"], "from 0 to 1"),
        (["--min-score", 0, "--tolerance", 0.01], "keeps everything"),
        (["--part", "0/4"], "K from 1 to N"),
        (["--text", "body"], "no column 'body'"),
        (["missing.jsonl"], "no such file"),
        (["missing/*.jsonl"], "no file matches"),
    ],
)
def test_bad_requests_are_refused_before_any_work(run, raw, out, arguments, phrase):
    assert_refused(run(raw, *arguments, code=2), phrase)
    assert not out.exists()


def test_a_watching_model_is_read_past_its_alarms(run, raw, watcher, tmp_path):
    watcher.save(path := tmp_path / "watcher.larm")
    assert_refused(run(raw, "--tolerance", 0.01, model=path, code=2), "takes no tolerance")
    assert run(raw, model=path).summary["share_read"] == 1


@pytest.mark.parametrize("loss", ["hs", "ova"])
def test_a_fasttext_model_scores_as_in_fasttext_and_a_sum_is_at_most_1(run, tmp_path, out, loss):
    trained(path := tmp_path / "model.bin", classes=4, loss=loss, wordNgrams=2)
    texts = [line.partition(" ")[2].strip() for line in lines(4, 100, seed=1)]
    shard = write(tmp_path / "a.jsonl", [{"text": text} for text in [*texts, ""]])
    run(shard, "--keep", "c1", "--keep", "c2", "--min-score", 0, keep="c0", model=path)
    found = zip(*fasttext.load_model(str(path)).predict(texts, k=-1), strict=True)
    sums = [sum(p for name, p in zip(*pair, strict=True) if name[-1] != "3") for pair in found]
    *scores, empty = (record["score"] for record in records(out))
    # fastText's table of sigmoids is up to 1/128 off, for each of the three labels.
    assert scores == pytest.approx(np.minimum(sums, 1), abs=3 / 128 if loss == "ova" else 1e-4)
    assert max(scores) <= 1
    assert empty is None


@pytest.fixture(scope="module")
def large(tmp_path_factory, test):
    """Eight shards of texts that open on another subject than their own."""
    folder, rng = tmp_path_factory.mktemp("large"), np.random.default_rng(0)
    for at in range(8):
        pairs = enumerate(rng.integers(len(test.texts), size=(750, 2)).tolist(), 750 * at)
        rows = [{"id": n, "text": f"{test.texts[a][:150]} {test.texts[b]}"} for n, (a, b) in pairs]
        write(folder / f"{at}.{'parquet' if at == 7 else 'jsonl.zst'}", rows)
    return folder


@pytest.mark.parametrize("choice", [(), ("--min-score", 0.9), ("--top", 0.1)])
def test_the_tolerance_holds_outside_the_sample(run, large, out, tmp_path, monkeypatch, choice):
    monkeypatch.setattr(sampling, "_MOST_SHARDS", 4)
    summary = run(large, *choice, "--tolerance", 0.02, "--rejected", tmp_path / "cut").summary
    run(large, *choice, to=tmp_path / "whole")
    outside = set(range(8)) - set(sampling.sampled_shards(range(8)))
    early, whole = (
        {r["id"]: r for r in records(folder) if r["id"] // 750 in outside}
        for folder in (out, tmp_path / "whole")
    )
    assert len(early.keys() ^ whole.keys()) <= 0.02 * 3000
    assert len(whole.keys() - early.keys()) <= 0.06 * len(whole)
    assert summary["share_read"] < 0.8
    assert summary["check"]["checked"] == 8 * 7
    seen = records(out) + records(tmp_path / "cut")
    assert sum(r["score_partial"] for r in seen) == summary["partial"] > 3000
    unmarked = [n for n in early.keys() & whole.keys() if not early[n]["score_partial"]]
    assert all(early[n]["score"] == whole[n]["score"] for n in unmarked)


def test_texts_that_are_not_dropped_early_are_not_kept_in_their_place():
    # Each text says "drop" firmly, then "keep" faintly, and ends as dropped. One says less.
    stop_scores, answers = np.tile(np.float32([9, 2, 0]), 1000), np.tile([0, 1, 0], 1000)
    stop_scores[1] = 1
    trace = Trace(np.arange(0, 3001, 3), np.tile([1, 2, 3], 1000), stop_scores, answers[:, None])
    keep, is_loss = Keep((0,), 0.5), answers == 1
    thresholds = keep.thresholds(trace, is_loss, np.zeros((1000, 1), int), 2)
    for tolerance, own in zip(keep.tolerances, thresholds, strict=True):
        assert is_loss[first_stops(trace, own)].mean() <= tolerance


def test_a_sample_that_is_too_small_or_misleads_is_told(run, raw, tmp_path, texts, monkeypatch):
    done = run(raw, "--tolerance", 0.001)
    assert "takes 2,995 texts" in done.stderr
    assert done.summary["share_read"] == 1
    monkeypatch.setattr(sampling, "_MOST_BYTES_READ", 500_000)
    turning = "Shares fell as the bank cut its profit forecast. " * 3 + SPORTS * 12
    path = write(tmp_path / "sorted.jsonl", [{"text": t} for t in [*texts, *[turning] * 2000]])
    done = run(path, "--tolerance", 0.1, to=tmp_path / "sorted")
    assert "more decisions than the tolerance allows" in done.stderr


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


@pytest.mark.skipif(sys.platform != "linux", reason="it looks for the workers in /proc")
@pytest.mark.parametrize(
    ("ending", "threads", "choice"),
    [("SIGKILL", 3, ("--min-score", "0")), ("SIGTERM", 2, ("--top", "0.9"))],
)
def test_killed_it_resumes_to_the_same_bytes(run, news, large, out, ending, threads, choice):
    raw = out.with_name("raw")
    for copy in range(3):
        shutil.copytree(large, raw / str(copy))
    expected = run(raw, *choice, to=out.with_name("once")).summary
    arguments = [news / "news.larm", raw, "-o", out, "--keep", "sports", "--threads", threads]
    command = [*LARM, "filter", *map(str, arguments), *choice]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        wait_until(lambda: len([*out.glob(f"{JOURNAL}/*.output.json")]) > threads)
        workers = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()
        os.kill(process.pid, getattr(signal, ending))
        assert b"Traceback" not in process.communicate()[1]
    assert len(workers) >= 3 if threads == 3 else not workers
    wait_until(lambda: not any(map(is_running, workers)))
    assert files(out).items() < files(out.with_name("once")).items()
    before, summary = times(out), run(raw, *choice).summary
    assert summary["resumed"] > 0
    assert summary | {"resumed": 0} == expected
    assert len(before.items() & times(out).items()) == summary["resumed"]
    assert files(out) == files(out.with_name("once"))
    assert not [*out.rglob("*.tmp")]
