import threading
from collections import Counter

import numpy as np
import pytest

import larm
from larm.tasks import end_if_dropped, map_in_threads
from larm.training.classes import settle_classes


def test_over_two_thousand_classes_train_into_a_small_file(tmp_path):
    labels = np.arange(2100).repeat(3)
    texts = [f"kind{label} row{at % 7}" for at, label in enumerate(labels)]
    larm.Classifier(larm.Evidence(characters=False)).fit(texts, labels).save(tmp_path / "model")
    verdicts = larm.load(tmp_path / "model").classify([f"a kind{at}" for at in range(2100)])
    assert verdicts.labels.tolist() == verdicts.top(2)[0][:, 0].tolist() == [*range(2100)]
    assert (tmp_path / "model").stat().st_size < 2_000_000


def test_the_limit_is_fifty_thousand():
    assert (
        len(settle_classes(Counter(dict.fromkeys(range(50_000), 2)), None, False).classes) == 50_000
    )
    with pytest.raises(ValueError, match="takes up to 50,000 classes"):
        settle_classes(Counter(dict.fromkeys(range(50_001), 3)), None, False)


@pytest.mark.parametrize(
    "labels",
    [
        range(300),
        [at % 6000 for at in range(10_000)],
        [f"{'a text that is often repeated ' * 6}{at % 3000}" for at in range(10_000)],
    ],
    ids=["ids", "ids, some repeated", "texts"],
)
def test_a_mistaken_column_is_refused(labels):
    with pytest.raises(ValueError, match="is that column the text, or an id"):
        larm.Classifier().fit(["some text"] * len(labels), labels)


def test_an_id_with_several_rows_each_is_refused(openings):
    classifier = larm.Classifier(larm.Evidence(characters=False))
    with pytest.raises(ValueError, match="these 200 labels: is that column an id"):
        classifier.fit(openings.texts, [at % 200 for at in range(800)])


def test_an_interrupt_does_not_wait_for_a_long_fit():
    started = threading.Event()

    def work(is_endless):
        if not is_endless:
            started.wait()
            raise KeyboardInterrupt
        started.set()
        while True:
            end_if_dropped()

    with pytest.raises(KeyboardInterrupt):
        list(map_in_threads(work, [False, True], 2))
