import json
import pickle
from functools import partial

import numpy as np
import pytest
import safetensors.numpy
from helpers import accuracy, assert_refused, run_python, write_csv
from sklearn.dummy import DummyClassifier
from tiny_transformers import tiny_bert

import larm
from larm.outside.answer_file import usual_path

pytestmark = pytest.mark.filterwarnings("ignore::larm.errors.LarmNotice")


@pytest.fixture(scope="module")
def truth(train):
    """Each text's label. No two texts have the same words."""
    return {f"{t[:200]} {at}": n for at, (t, n) in enumerate(zip(*train, strict=True)) if at < 700}


class Oracle:
    def __init__(self, truth, answer=lambda text, label: label):
        self.truth, self.answer, self.asked = truth, answer, []

    def __call__(self, texts):
        self.asked += texts
        return [self.answer(text, self.truth[text]) for text in texts]


def fit(teacher, *rows, unlabelled=None, validation=None, **options):
    more = {"unlabelled": unlabelled, "validation": validation}
    options |= {"teacher": teacher, "tolerance": 0}
    return larm.Classifier(larm.Evidence(characters=False), **options).fit(*rows, **more).model_


def test_a_function_needs_no_labels_and_keeps_to_its_budget(truth, test):
    model = fit(oracle := Oracle(truth), [*truth, *truth], max_calls=300)
    assert len(oracle.asked) == len(set(oracle.asked)) == 300
    assert accuracy(model.classify(test.texts), test.labels) > 0.9
    held_out = model.info()["held_out"]
    assert (held_out["accuracy"], held_out["agreement_with"]) == (None, "teacher")
    assert 75 <= held_out["rows"] < 80  # Only the random texts tell how often it agrees.
    assert model.info()["unlabelled"]["calls"] == 300


def test_quotes_and_full_stops_make_no_classes(truth):
    forms = "{}.", '"{}".', '"{}."', "**{}**"
    teacher = Oracle(truth, lambda text, label: forms[len(text) % 4].format(label))
    assert fit(teacher, [*truth]).classes.tolist() == sorted({*truth.values()})


@pytest.mark.parametrize("are_stated", [True, False])
def test_an_llms_replies_teach_the_classes_that_they_name(truth, are_stated):
    forms = "<think>Tech?</think>{}", '```json\n{{"label": "{}"}}\n```', "The category is {}."

    def reply(text, label):
        refusal = "I'm sorry, but I can't discuss politics." * text.endswith("99")
        return refusal or forms[len(text) % 3].format(label)

    texts, labels = [*truth], [*truth.values()]
    rows = {"unlabelled": texts[50:], "classes": sorted({*labels}) if are_stated else None}
    with pytest.warns(larm.LarmWarning, match="failed on 7 texts"):
        model = fit(
            Oracle(truth, reply), *([None] if are_stated else [texts[:50], labels[:50]]), **rows
        )
    assert model.classes.tolist() == sorted({*labels})
    assert model.info()["unlabelled"]["failures"] == 7


def test_a_teacher_of_scores_keeps_its_rare_top_score(truth):
    def reply(text, label):
        return "Score: 5/5" if text.endswith(" 7") else {"score": int(label == "sports")}

    texts = [*truth][:300]
    regressor = larm.Regressor(teacher=Oracle(truth, reply)).fit(texts)
    facts = regressor.model_.info()["unlabelled"]
    assert (facts["calls"], facts["failures"]) == (300, 0)
    assert regressor.predict(texts).argmax() == 7


def test_an_encoder_without_its_weights_is_refused(tmp_path):
    path = tiny_bert(tmp_path) / "model.safetensors"
    tensors = safetensors.numpy.load(path.read_bytes())
    safetensors.numpy.save_file({f"other.{name}": own for name, own in tensors.items()}, path)
    with pytest.raises(ValueError, match="which would be random"):
        fit(tmp_path, ["good", "bad"], [1, 0], unlabelled=["good the", "bad the"])


def test_later_calls_go_to_harder_texts(truth, test):
    fit(oracle := Oracle(truth), [*truth], max_calls=200)
    judge = fit(None, [text[:200] for text in test.texts], test.labels)
    sureness = judge.classify(oracle.asked).confidences
    assert sureness[50:].mean() < judge.classify([*truth]).confidences.mean() - 0.03


def test_a_crash_or_a_rerun_repeats_no_answer(truth):
    def crashing(text, label):
        if len(first.asked) > 120:
            raise KeyboardInterrupt
        return label

    with pytest.raises(KeyboardInterrupt):
        fit(first := Oracle(truth, crashing), [*truth], max_calls=200)
    path = usual_path(first)
    answered = first.asked[: path.read_text().count("sha256")]
    assert len(answered) > 120 - 32
    path.write_text(path.read_text() + '{"sha256": "12')  # A line was cut short.
    model = fit(second := Oracle(truth), [*truth], max_calls=200, if_changed="reuse")
    assert len(answered + second.asked) == len({*answered, *second.asked}) == 200
    again = fit(third := Oracle(truth), [*truth][::-1], max_calls=200)
    assert third.asked == []
    assert pickle.dumps(again) == pickle.dumps(model)
    saved_again = {" " + text.replace("\n", "\r\n"): label for text, label in truth.items()}
    fit(fourth := Oracle(saved_again), [*saved_again], max_calls=210, if_changed="reuse")
    assert len(fourth.asked) == 10
    assert next(iter(truth))[:20] not in path.read_text()


def test_failures_and_unknown_labels_are_counted(truth):
    def flawed(text, label):
        if text.endswith("00"):
            raise TimeoutError("too slow")
        return {"01": None, "02": "I cannot say", "03": "weather"}.get(
            text[-2:], f" {label.upper()}.\n"
        )

    texts, labels = [*truth], [*truth.values()]
    with pytest.warns(larm.LarmWarning, match=r"failed on 24 texts.* 6 of them an unknown label"):
        model = fit(Oracle(truth, flawed), texts[:50], labels[:50], unlabelled=texts)
    facts = model.info()
    assert facts["unlabelled"]["taught"] == 650 - 24
    assert (facts["unlabelled"]["failures"], facts["unlabelled"]["unknown_labels"]) == (24, 6)
    assert facts["held_out"]["rows"] == 50


def test_retries_stay_within_the_budget(truth):
    oracle = Oracle(truth, lambda text, label: label * (1 // (not text.endswith("7"))))
    with pytest.warns(larm.LarmWarning, match="ZeroDivisionError"):
        fit(oracle, [*truth], max_calls=150)
    assert len(oracle.asked) == 150


@pytest.mark.parametrize(
    ("answer", "message", "calls"),
    [
        (lambda text, label: 1 / 0, "failed on 12 texts in a row .ZeroDivisionError", 24),
        (lambda text, label: f"Label: {label}", "no plain labels.*--classes", 4),
        (lambda text, label: f"<think>So.</think>{label}", "no plain labels.*--classes", 4),
        (lambda text, label: json.dumps({"label": label}), "no plain labels.*--classes", 4),
        (lambda text, label: f"word{text.split()[-1]}", "unknown label", 100),
    ],
)
def test_a_useless_teacher_is_given_up_early(truth, answer, message, calls):
    with pytest.raises(ValueError, match=message):
        fit(oracle := Oracle(truth, answer), [*truth])
    assert len(oracle.asked) == calls


def test_texts_that_always_fail_do_not_make_a_rerun_look_like_an_outage(truth):
    oracle = Oracle(truth, lambda text, label: label * (1 // (len(text) % 3 > 0 or text[-1] > "2")))
    for _ in range(2):
        with pytest.warns(larm.LarmWarning, match=r"failed on \d\d+ texts"):
            fit(oracle, [*truth])


def test_an_outage_that_uses_up_the_budget_is_an_error(truth):
    def answer(text, label):
        return label * (1 // (len(oracle.asked) < 40))

    with pytest.raises(ValueError, match=r"failed on the last .* answers are kept"):
        fit(oracle := Oracle(truth, answer), [*truth], max_calls=80)


def test_an_outage_takes_nothing_from_the_next_run(truth):
    with pytest.raises(ValueError, match="asked no more"):
        fit(Oracle(truth, lambda text, label: 1 / 0), [*truth], max_calls=40)
    fit(oracle := Oracle(truth), [*truth], max_calls=40)
    assert len(oracle.asked) == 40


def test_the_student_learns_from_probabilities():
    """By their best labels, three in five "apple" texts are "a". By probability, "b" wins."""
    texts = [f"{word} {at}" for word in ("apple", "car") for at in range(100)]

    def shares(text):
        word, number = text.split()
        return [1, 0] if word == "car" else [0.55, 0.45] if int(number) % 5 < 3 else [0, 1]

    validation = ["an apple", "a car"], ["b", "a"]
    for teacher in (
        lambda texts: np.array([*map(shares, texts)], np.float32),
        lambda texts: [dict(zip("ab", shares(text), strict=True)) for text in texts],
    ):
        model = fit(teacher, None, unlabelled=texts, validation=validation)
        assert model.classify(["apple", "car"]).labels.tolist() == ["b", "a"]
        assert model.info()["held_out"]["accuracy"] == 1


def test_a_teacher_that_misleads_is_dropped(truth):
    texts, labels = [*truth], [*truth.values()]
    liar = Oracle(truth, lambda text, label: "tech" if label == "sports" else "sports")
    with pytest.warns(larm.LarmWarning, match="The teacher was dropped"):
        model = fit(liar, texts[:100], labels[:100], unlabelled=texts)
    assert model.info()["unlabelled"]["taught"] == 0


def test_teachers_of_one_name_keep_their_answers_apart(truth):
    def teacher(texts, names):
        return [names[truth[text] == "sports"] for text in texts]

    first, second = (partial(teacher, names=[*own]) for own in ("ab", "cd"))
    assert fit(first, [*truth][:100]).classes.tolist() == ["a", "b"]
    with pytest.raises(ValueError, match=r"has changed.* differs in names"):
        fit(second, [*truth][:100])
    assert fit(second, [*truth][:100], if_changed="ask").classes.tolist() == ["c", "d"]
    fitted = [DummyClassifier().fit([[0]], [label]).predict for label in "ab"]
    prompted = [partial(max, key=key) for key in "abb"]
    assert len({*map(usual_path, [*fitted, *prompted])}) == 4


def test_a_foreign_file_is_not_taken_for_answers(truth, tmp_path):
    (path := tmp_path / "rows.jsonl").write_text(content := '{"text": "a", "label": "b"}\n')
    with pytest.raises(ValueError, match="line 1, is no teacher's answer"):
        fit(oracle := Oracle(truth), [*truth], answers=path)
    assert (path.read_text(), oracle.asked) == (content, [])
    path.write_text('{"sha256": "1", "labels": ["a"], "probabilities": [1], "error": null},\n')
    with pytest.raises(ValueError, match="line 1, is no teacher's answer"):
        fit(oracle, [*truth], answers=path)
    with pytest.raises(ValueError, match="must take a list of texts"):
        fit(lambda texts: "sports", [*truth])


def test_the_command_imports_a_function(cli, truth, tmp_path):
    (tmp_path / "truth.json").write_text(json.dumps(truth))
    (tmp_path / "my_teacher.py").write_text(
        "import json, pathlib\n"
        "truth = json.loads(pathlib.Path(__file__).with_name('truth.json').read_text())\n"
        "def ask(texts):\n    print('chatter')\n    return [truth[text] for text in texts]\n"
    )
    data, answers = write_csv(tmp_path / "a.csv", text=[*truth]), tmp_path / "answers.jsonl"
    command = "train", data, "-o", tmp_path / "m", "--answers", answers, "--max-calls", 90
    done = cli(*command, "--teacher", f"{tmp_path}/my_teacher.py:ask")
    assert "agreement with teacher" in done.stdout
    assert "ask: 90 calls" in done.stdout
    assert "chatter" not in done.stdout
    assert answers.read_text().count("sha256") == 90
    assert_refused(cli(*command, "--teacher", "absent_module:ask"), "could not be loaded")


def test_an_encoder_teaches_from_a_folder_and_is_not_needed_to_predict(tmp_path):
    texts = ["good", "good the", "the good", "bad", "bad the", "the bad"]
    unlabelled = [f"{word} {word} {at}" for word in ("good", "bad") for at in range(30)]
    model = fit(tiny_bert(tmp_path), texts, [1, 1, 1, 0, 0, 0], unlabelled=unlabelled, max_calls=40)
    assert model.info()["unlabelled"]["calls"] == 40
    model.save(tmp_path / "m")
    code = "import larm, sys; v = larm.load(sys.argv[1]).classify(['good', 'bad']); "
    assert (
        run_python(code + "print(v.labels, 'torch' in sys.modules)", tmp_path / "m")
        == "[1 0] False"
    )


def test_without_unlabelled_texts_a_teacher_changes_nothing(truth):
    rows = [*truth][:50], [*truth.values()][:50]
    with pytest.warns(larm.LarmWarning, match="the teacher is not used"):
        model = fit("sentence-transformers/all-MiniLM-L6-v2", *rows)
    assert pickle.dumps(model) == pickle.dumps(fit(None, *rows))


def test_minilm_teaches_more_than_a_few_rows_can(train, test):
    texts, titles = ([text.partition("\n")[0] for text in rows.texts] for rows in (train, test))
    rows, name = (texts[:50], train.labels[:50]), "sentence-transformers/all-MiniLM-L6-v2"
    try:
        model = fit(name, *rows, unlabelled=texts[:1000])
    except ValueError as error:
        if "Hugging Face gave no" not in str(error):
            raise
        pytest.skip(f"MiniLM cannot be downloaded: {error}")
    taught, alone = (accuracy(m.classify(titles), test.labels) for m in (model, fit(None, *rows)))
    assert taught > alone + 0.15
