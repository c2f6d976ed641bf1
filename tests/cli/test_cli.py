import errno
import gzip
import json
import os
import pty
import signal
import subprocess
import sys
from contextlib import suppress

import pytest
from helpers import LARM, accuracy, assert_refused, run_larm

import larm
from larm.files import is_closed_pipe, naming_errors


def test_train_writes_the_model_that_python_does_and_sums_it_up(cli, news, model, test, tmp_path):
    (tmp_path / "train.csv.gz").write_bytes(gzip.compress((news / "train.csv").read_bytes()))
    done = cli("train", tmp_path / "train.csv.gz", "-o", tmp_path / "model.larm")
    assert done.returncode == 0
    assert "Reading the text from column 'text', and the label from column 'label'." in done.stderr
    assert list(larm.load(tmp_path / "model.larm").classify(test.texts)) == list(
        model.classify(test.texts)
    )
    for share in ("accuracy", "accuracy_whole", "share_read"):
        assert f"{model.info()['held_out'][share]:.1%}" in done.stdout


def test_train_reads_standard_input_and_says_why_it_reads_whole_texts(cli, tmp_path):
    data = "kind,title,body\nyes,good,fine\nno,bad,awful\n"
    columns = "--label", "kind", "--text", "title", "--text", "body"
    done = cli("train", "-", "-o", tmp_path / "model", *columns, stdin=data)
    assert "warning: reading whole texts" in done.stderr
    assert larm.load(tmp_path / "model").classify(["fine", "bad"]).labels.tolist() == ["yes", "no"]


def test_predict_gives_a_line_for_each_row(cli, news, model, test):
    done = cli("predict", news / "news.larm", news / "test.csv", "--tolerance", 0.05)
    rows = [json.loads(line) for line in done.stdout.splitlines()]
    expected = model.classify(test.texts, 0.05)
    for name in ("label", "confidence", "words_read", "chars_read", "reason"):
        assert [row[name] for row in rows] == [getattr(verdict, name) for verdict in expected]


def test_predict_keeps_empty_texts(cli, news):
    done = cli("predict", news / "news.larm", stdin='text\nshares fell\n""\n\nthe match\n')
    reasons = [json.loads(line)["reason"] for line in done.stdout.splitlines()]
    assert reasons == ["end", "no_evidence", "no_evidence", "end"]


def test_test_compares_stopping_with_whole_texts_and_a_cut(cli, news, model, test):
    results = json.loads(cli("test", news / "news.larm", news / "test.csv", "--json").stdout)
    early, whole = model.classify(test.texts), model.classify(test.texts, 0)
    assert results["rows"] == 500
    assert results["accuracy"] == accuracy(early, test.labels)
    assert results["accuracy_whole"] == accuracy(whole, test.labels)
    assert results["share_read"] == early.words_read.sum() / whole.words_read.sum()
    hits = sum(a == b == "business" for a, b in zip(early.labels, test.labels, strict=True))
    assert results["classes"][0]["recall"] == hits / test.labels.count("business")
    assert results["classes"][0]["precision"] == hits / sum(early.labels == "business")
    shown = cli("test", news / "news.larm", news / "test.csv").stdout
    assert f"cut at {results['cut_words']} words" in shown
    assert "recall, whole" in shown


def test_info_describes_the_model(cli, news, model):
    assert json.loads(cli("info", news / "news.larm", "--json").stdout) == model.info()


def test_labels_have_no_power_over_the_terminal(cli, tmp_path):
    larm.Classifier(tolerance=0).fit(["a", "b"], ["[/bold]", "\x1b[2J"]).save(tmp_path / "model")
    assert r"\x1b[2J, [/bold]" in cli("info", tmp_path / "model").stdout


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ("", "is empty"),
        ("label,text\n", "no rows"),
        ("label,text\na,one\na,two\n", "only one class"),
        ('label,text\na,one\nb,"two\n', "line 3"),
    ],
)
def test_bad_data_is_refused_and_nothing_is_written(cli, tmp_path, data, message):
    assert_refused(cli("train", "-", "-o", tmp_path / "model", stdin=data), message)
    assert not list(tmp_path.iterdir())


def test_bad_paths_and_flags_are_refused(cli, news):
    model, data = news / "news.larm", news / "test.csv"
    assert_refused(cli("info", news / "absent"), "absent: No such file")
    assert_refused(cli("predict", data, model), "is not a larm model")
    assert_refused(cli("predict", model, data, "-o", data), "is also an input")
    assert_refused(cli("train", data, "-o", news / "absent/model"), "does not exist")
    assert_refused(cli("test", model, data, "--tolerance", 5), "tolerance must be")
    assert_refused(cli("test", model, data, "--text", "body"), "1 'label', 2 'text'")


@pytest.mark.parametrize("command", ["predict", "test"])
def test_a_closed_pipe_is_quiet(news, command):
    reading, writing = os.pipe()
    os.close(reading)
    arguments = [*LARM, command, news / "news.larm", news / "test.csv"]
    done = subprocess.run(arguments, stdout=writing, stderr=subprocess.PIPE)
    os.close(writing)
    assert done.returncode == 141
    assert b"Error" not in done.stderr


@pytest.mark.parametrize(("system", "is_closed"), [("win32", True), ("linux", False)])
def test_windows_calls_a_closed_pipe_an_invalid_argument(monkeypatch, system, is_closed):
    monkeypatch.setattr(sys, "platform", system)
    with pytest.raises(OSError, match="Invalid") as failure, naming_errors("standard output"):
        raise OSError(errno.EINVAL, "Invalid argument")
    assert is_closed_pipe(failure.value) == is_closed
    assert not is_closed_pipe(OSError(errno.EINVAL, "Invalid argument", "what?.csv"))


def test_ctrl_c_is_quiet_and_leaves_no_file(news, tmp_path):
    arguments = [*LARM, "predict", news / "news.larm", "-o", tmp_path / "out.jsonl"]
    options = {"stdin": subprocess.PIPE, "stderr": subprocess.PIPE}
    # A shell may start the tests with the signal ignored, which children inherit.
    options["preexec_fn"] = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen(arguments, **options) as process:
        process.stdin.write(b"label,text\n" + b"a,some words\n" * 200_000)  # Waits for the reader.
        process.stdin.flush()
        process.send_signal(signal.SIGINT)
        assert b"Traceback" not in process.communicate()[1]
        assert process.returncode == 130
    assert not list(tmp_path.iterdir())


def test_a_terminal_gets_a_progress_bar(news, tmp_path):
    screen, terminal = pty.openpty()
    arguments = [*LARM, "train", news / "test.csv", "-o", tmp_path / "model"]
    options = {"stdout": subprocess.DEVNULL, "env": os.environ | {"TERM": "xterm"}}
    shown = b""
    with subprocess.Popen(arguments, stderr=terminal, **options):
        os.close(terminal)
        with suppress(OSError):
            while chunk := os.read(screen, 4096):
                shown += chunk
    os.close(screen)
    assert b"Training" in shown


def test_a_locale_without_a_labels_characters_still_shows_it(tmp_path):
    larm.Classifier(tolerance=0).fit(["a", "b"], ["中", "x"]).save(tmp_path / "model")
    done = run_larm("info", tmp_path / "model", env=os.environ | {"PYTHONIOENCODING": "ascii"})
    assert r"\u4e2d" in done.stdout


def test_max_size_bounds_the_file(cli, news, tmp_path):
    assert (
        cli("train", news / "test.csv", "-o", tmp_path / "m", "--max-size", "50kB").returncode == 0
    )
    assert 30_000 < (tmp_path / "m").stat().st_size <= 50_000


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--watch", "tech", "--tolerance", "0.1"], "--tolerance does not go with --watch"),
        (["--watch", "tech", "--reader", "lstm"], "leave --reader out"),
        (["--false-alarms", "0.1"], "name a label with --watch"),
        (["--reader", "watch"], "name the label"),
        (["--reader", "lstm", "--max-size", "1MB"], "for the evidence reader"),
        (["--setting", "hidden=3"], "no setting 'hidden'"),
    ],
)
def test_flags_that_conflict_are_refused(cli, news, tmp_path, flags, message):
    assert_refused(cli("train", news / "test.csv", "-o", tmp_path / "m", *flags), message)


def test_the_test_report_holds_its_plots(cli, news, tmp_path):
    cli("test", news / "news.larm", news / "test.csv", "--report", tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert page.count('src="data:image/svg+xml') == 3
    assert "Confusion matrix" in page
