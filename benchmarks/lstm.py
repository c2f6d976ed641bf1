"""The compiled LSTM, stopping early, against the same weights in PyTorch on whole texts."""

from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from common import BUILD, accuracy, in_turns, load, parser, print_header, print_row

import larm
from larm.text.texts import as_texts
from larm.text.tokenizer import tokenize
from larm.training.lstm.batches import Sequences
from larm.training.lstm.network import at_last_word
from larm.training.lstm.text_network import TextNetwork


def main() -> None:
    folder, path = (
        parser(__doc__, has_sets=False).parse_args().data / "ag_news",
        BUILD / "lstm.larm",
    )
    if not path.exists():
        BUILD.mkdir(exist_ok=True)
        larm.Classifier(larm.LSTM()).fit(*load(folder, "train")).model_.save(path)
    model, test = larm.load(path), load(folder, "test")
    twin = TextNetwork.from_reader(model.contents.reader.tensors)
    (words, starts), zeros = tokenize(as_texts(test.texts)), np.zeros(len(test.texts))
    rows = Sequences(
        twin.lexicon.rows_of(words), starts[:-1], np.diff(starts), zeros.astype(int), zeros
    )
    # PyTorch gets its texts tokenised, sorted by length and padded for free.
    batches = list(rows.in_order_of_length(128, torch.device("cpu")))
    torch.set_num_threads(1)

    @torch.inference_mode()
    def in_pytorch() -> object:
        choices = np.empty(len(test.texts), int)
        for batch in batches:
            last = at_last_word(twin.network.states(twin.embed(batch.words)), batch.lengths)
            choices[batch.rows] = twin.network.predictor(last).argmax(1).numpy()
        return model.classes[choices]

    def compiled(tolerance: float | None) -> object:
        return model.classify(test.texts, tolerance, threads=1).labels

    works: dict[str, Callable[[], object]] = {
        "PyTorch, whole texts": in_pytorch,
        "compiled, whole texts": partial(compiled, 0),
        "compiled, stopping": partial(compiled, None),
    }
    speeds = len(test.texts) / in_turns(list(works.values()))
    print_header("ag_news, one thread", "accuracy", "texts a second", "× PyTorch")
    for (name, work), speed in zip(works.items(), speeds, strict=True):
        score = 100 * accuracy(work(), test)
        print_row(name, f"{score:.1f}", f"{round(speed, -2):,.0f}", f"{speed / speeds[0]:.1f}")


if __name__ == "__main__":
    main()
