"""The files in tests/files give the same results as their expected rows, through the commands.

In expected.json, a file has the usual rows and any `more`, or `rows` of its own. `void` texts count
only for predict. `says`, `warns` and `refused` are phrases on standard error.
"""

import json
from pathlib import Path

import pytest
from helpers import assert_refused

import larm

FOLDER = Path(__file__).parents[1] / "files"
USUAL, CASES = json.loads((FOLDER / "expected.json").read_text("utf-8")).values()
READABLE = [name for name, case in CASES.items() if "refused" not in case]


@pytest.fixture(scope="module")
def bank(tmp_path_factory):
    path = tmp_path_factory.mktemp("bank") / "model"
    larm.Classifier(tolerance=0).fit(*zip(*USUAL, strict=True)).save(path)
    return path


def rows_of(case):
    return case.get("rows", USUAL) + case.get("more", [])


def test_every_file_has_a_case():
    assert {path.name for path in FOLDER.glob("[!.]*")} == {*CASES, "expected.json"}


@pytest.mark.parametrize("name", READABLE)
def test_predict_reads_the_expected_texts(cli, bank, name):
    case = CASES[name]
    done = cli("predict", bank, FOLDER / name, *case.get("flags", []))
    texts = [text for text, _ in rows_of(case)] + case.get("void", [])
    found = map(json.loads, done.stdout.splitlines())
    assert [(row["confidence"], row["chars_read"]) for row in found] == [
        (verdict.confidence, verdict.chars_read) for verdict in larm.load(bank).classify(texts)
    ], done.stderr
    assert case.get("says", "") in done.stderr


@pytest.mark.parametrize("name", READABLE)
def test_test_reads_the_expected_labels(cli, bank, name):
    case = CASES[name]
    flags = case.get("flags", []) + (["--label", case["label"]] if "label" in case else [])
    done = cli("test", bank, FOLDER / name, "--json", *flags)
    if case.get("unlabelled"):
        assert_refused(done, "no labels")
        return
    clean = "\n".join(json.dumps({"text": text, "label": label}) for text, label in rows_of(case))
    expected = cli("test", bank, "-", "--json", stdin=clean)
    assert done.returncode == 0, done.stderr
    found, wanted = (
        {key: value for key, value in json.loads(run.stdout).items() if "second" not in key}
        for run in (done, expected)
    )
    assert found == wanted
    assert case.get("warns", "") in done.stderr
    assert "warns" in case or done.stderr.count("warning") <= expected.stderr.count("warning") + (
        "says" in case
    )


@pytest.mark.parametrize("command", ["predict", "test"])
@pytest.mark.parametrize("name", [name for name in CASES if name not in READABLE])
def test_a_refusal_names_the_cause(cli, bank, name, command):
    case = CASES[name]
    assert_refused(cli(command, bank, FOLDER / name, *case.get("flags", [])), case["refused"])


@pytest.mark.parametrize("name", ["spark", "partitioned"])
def test_every_command_reads_shards(cli, tmp_path, name):
    cli("train", FOLDER / name, "-o", tmp_path / "model", "--tolerance", 0)
    assert larm.load(tmp_path / "model").info()["rows"] == len(USUAL)
    assert "one table, from 2 files" in cli("audit", FOLDER / name).stderr


@pytest.mark.parametrize("suffix", [".jsonl", ".csv.zst", ".tsv.bz2", ".jsonl.xz", ".parquet"])
@pytest.mark.parametrize("flags", [(), ("--prefix", "my_", "--top-k", 2, "--probabilities")])
def test_own_output_is_scored_against_the_inputs_labels(cli, bank, tmp_path, suffix, flags):
    wrong = "text,label\n" + "".join(f"{text},pin\n" for text, _ in USUAL)
    once, twice = tmp_path / f"once{suffix}", tmp_path / f"twice{suffix}"
    cli("predict", bank, "-o", once, *flags, stdin=wrong)
    cli("predict", bank, once, "-o", twice, *flags)
    for path in once, twice:
        assert json.loads(cli("test", bank, path, "--json").stdout)["accuracy"] == 0.5


def test_class_names_survive_predict(cli, bank, tmp_path):
    cli("predict", bank, FOLDER / "hugging-face.parquet", "-o", tmp_path / "out.parquet")
    assert json.loads(cli("test", bank, tmp_path / "out.parquet", "--json").stdout)["accuracy"] == 1


def test_own_output_without_labels_is_refused(cli, bank):
    verdicts = cli("predict", bank, FOLDER / "lines.txt").stdout
    assert_refused(cli("test", bank, "-", stdin=verdicts), "no labels but the verdicts")


@pytest.mark.parametrize(
    ("data", "output"),
    [
        ("{}/*.jsonl", "{}/a.jsonl"),
        ("{}/a.jsonl", "file://{}/a.jsonl"),
        ("file://{}", "{}/a.jsonl"),
    ],
)
def test_no_spelling_of_an_input_lets_it_be_replaced(cli, bank, tmp_path, data, output):
    (tmp_path / "a.jsonl").write_text(content := '{"text": "my card is lost"}\n')
    done = cli("predict", bank, data.format(tmp_path), "-o", output.format(tmp_path))
    assert_refused(done, "input")
    assert (tmp_path / "a.jsonl").read_text() == content
