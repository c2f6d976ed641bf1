import pickle

import numpy as np
import pytest
import torch
from helpers import accuracy, assert_refused, run_python, words, write_csv
from sklearn.base import clone

import larm
from larm import errors as extras
from larm.engine.decisions import BestClass
from larm.engine.loop import new_trace
from larm.engine.probabilities import new_link
from larm.engine.running import Runner
from larm.readers import lstm as compiled
from larm.tasks import silent
from larm.text.texts import as_texts
from larm.training.lstm import trainer as training
from larm.training.lstm.text_network import TextNetwork
from larm.training.options import Options
from larm.training.rows import training_set
from larm.training.train import Given, train


def train_model(texts, labels, progress=silent, **options):
    return train(Given(texts, labels), Options(**options), progress)


TINY = {"hidden": 8, "dimensions": 8, "learning_rate": 0.02, "epochs": 2}


def test_it_learns_and_stops(lstm, test):
    early, whole = (lstm.classify([text[:300] for text in test.texts], t) for t in (0.05, 0))
    assert accuracy(whole, test.labels) > 0.8
    assert accuracy(early, test.labels) > accuracy(whole, test.labels) - 0.05
    assert early.words_read.sum() < 0.9 * whole.words_read.sum()
    assert lstm.classify(["zzqx vvkj"])[0].reason == "no_evidence"


@pytest.mark.parametrize("folded_bytes", [1, 1 << 24])
def test_the_compiled_step_matches_pytorch(lstm, test, monkeypatch, folded_bytes):
    monkeypatch.setattr(compiled, "_FOLDED_BYTES", folded_bytes)
    reader = compiled.LstmReader(lstm.contents.reader.tensors, 5)
    twin, text = TextNetwork.from_reader(reader.tensors), "The zzqx " + test.texts[0] + " "
    rows = torch.from_numpy(twin.lexicon.rows_of(np.array(words(text), np.uint64)))
    with torch.no_grad():
        states = twin.network.states(twin.embed(rows[None]))[0]
        scores, stop_logits = twin.network.predictor(states), twin.network.stop_logits(states)
    trace, rule = new_trace([len(rows) + 1], 1), BestClass().rule(new_link(np.full(5, 0.2)))
    readings = Runner(reader).read(as_texts([text]), rule, 1, trace, scores=True)
    assert readings.scores[0] == pytest.approx(scores[-1].numpy(), abs=2e-3)
    assert np.log(trace.stop_scores[:-1]) == pytest.approx(stop_logits.numpy(), abs=2e-3)


def test_it_predicts_and_holds_its_settings_without_torch(lstm, tmp_path):
    lstm.save(tmp_path / "model")
    code = (
        "import sys; sys.modules['torch'] = None; import larm; larm.LSTM.paper().get_params();"
        "print(larm.load(sys.argv[1]).classify(['The striker scored'])[0])"
    )
    assert run_python(code, tmp_path / "model") == str(lstm.classify(["The striker scored"])[0])


def test_an_interrupted_run_resumes_to_the_same_model(openings, tmp_path, monkeypatch):
    monkeypatch.setattr(training, "_SECONDS_BETWEEN_SAVES", 0)
    settings, steps = larm.LSTM(**TINY | {"learning_rate": (0.01, 0.02)}), []

    def count(stage, done, total):
        steps.extend([stage] if stage.startswith("Trial") else [])
        if len(steps) == 25 and stage.startswith("Trial"):
            raise KeyboardInterrupt

    plain = train_model(*openings, reader=settings, tolerance=0)
    settings.checkpoint = tmp_path / "checkpoint"
    with pytest.raises(KeyboardInterrupt):
        train_model(*openings, reader=settings, tolerance=0, progress=count)
    resumed = train_model(*openings, reader=settings, tolerance=0, progress=count)
    assert pickle.dumps(resumed) == pickle.dumps(plain)
    assert len(steps) == 2 * 2 * 10  # trials, epochs, batches: none was done twice
    with pytest.warns(larm.LarmWarning, match="from other data or settings"):
        train_model(*openings.part(slice(300)), reader=settings, tolerance=0)


def test_divergence_is_explained_and_leaves_the_last_good_checkpoint(openings, tmp_path):
    def spoil(stage, done, total):
        if "epoch 2" in stage:
            patch.setattr(torch.Tensor, "logsumexp", lambda t, dim: t.sum(dim) * torch.nan)

    settings = larm.LSTM(**TINY, checkpoint=tmp_path / "checkpoint")
    with pytest.MonkeyPatch.context() as patch, pytest.raises(ValueError, match="diverged"):
        train_model(*openings, reader=settings, progress=spoil)
    kept = torch.load(settings.checkpoint)["state"]["trial"]
    assert kept["position"]["epoch"] == 1
    assert all(tensor.isfinite().all() for tensor in kept["weights"].values())


def test_the_plain_lstm_never_stops_and_validation_chooses_the_decay(openings):
    reader = larm.LSTM(**TINY | {"epochs": 5}, agent_hidden=0, weight_decay=(10.0, 0.0))
    model = larm.Classifier(reader, tolerance=0).fit(*openings).model_
    assert model.info()["chosen"]["weight_decay"] == 0
    assert set(model.classify(openings.texts, 0.3).reasons) == {"end"}


def test_calibration_rows_are_not_trained_or_validated_on(openings):
    data, _ = training_set(*openings, Options())
    problem, rows = training.prepare(data, larm.LSTM(), np.random.default_rng(0))
    assert len(rows) > 70
    assert not set(data.corpus.starts[rows]) & {*problem.train.starts, *problem.validation.starts}


def test_settings_are_nested_parameters():
    classifier = clone(larm.Classifier("lstm").set_params(reader__hidden=7))
    assert classifier.reader == larm.LSTM(hidden=7)
    assert (larm.LSTM.paper().hidden, larm.LSTM.paper().dimensions) == (500, 300)


@pytest.mark.parametrize(
    "setting", [{"hidden": 0}, {"dropout": 1}, {"learning_rate": []}, {"time_penalty": "high"}]
)
def test_a_bad_setting_is_named(openings, setting):
    with pytest.raises(ValueError, match=f"{next(iter(setting))} must be"):
        larm.Classifier(larm.LSTM(**setting)).fit(*openings)


def test_the_command_trains_it_and_clears_its_checkpoint(cli, openings, tmp_path):
    data = write_csv(tmp_path / "data.csv", text=openings.texts, label=openings.labels)
    settings = [f"--setting={name}={value}" for name, value in TINY.items()]
    cli("train", data, "-o", tmp_path / "model", "--reader", "lstm", *settings)
    assert larm.load(tmp_path / "model").info()["hidden"] == 8
    assert sorted(path.name for path in tmp_path.iterdir()) == ["data.csv", "model"]


def test_a_missing_extra_prints_its_command(cli, news, tmp_path, monkeypatch):
    monkeypatch.setattr(extras, "find_spec", lambda name: None)
    train = "train", news / "test.csv", "-o", tmp_path / "model"
    assert_refused(cli(*train, "--reader", "lstm"), 'pip install ".[lstm]"')
    assert_refused(cli(*train, "--vectors", "some/model"), 'pip install ".[huggingface]"')
    assert_refused(cli("serve", news / "news.larm"), 'pip install ".[serve]"')
