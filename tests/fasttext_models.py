"""Small models, trained by fastText itself."""

import random

import fasttext

SCRIPTS = [
    "the cat's dog Dog naïve über façade 0i",
    "З это кошка собака ёж",
    "猫 狗 鱼 这是 一个",
    "बिल्ली कुत्ता मछली قطة كلب",
    "😀 🐈 🐕x 𝔞𝔟 a\u00a0b a\u2003b",
    "alpha beta gamma delta epsilon",
]
WORDS = " ".join(SCRIPTS).split(" ")


def lines(classes, count, prefix="__label__", seed=0):
    rng = random.Random(seed)
    for _ in range(count):
        label = min(rng.randrange(classes), rng.randrange(classes + 3))
        own = [*SCRIPTS[label % len(SCRIPTS)].split(" "), f"w{label}", f"w{label}"]
        words = rng.choices(own * 4 + WORDS, k=rng.randint(3, 60))
        yield f"{prefix}c{label} " + " ".join(words)


def trained(path, classes=3, quantise=None, label="__label__", **settings):
    data = path.with_suffix(".txt")
    data.write_text("\n".join(lines(classes, 400 + 6 * classes, label)) + "\n", "utf-8")
    # Each thread fills in a tenth of the matrix, and ten leave a remainder.
    usual = {"dim": 8, "bucket": 997, "epoch": 5, "lr": 0.5, "thread": 12, "verbose": 0}
    model = fasttext.train_supervised(str(data), label=label, **usual | settings)
    if quantise is not None:
        model.quantize(**quantise)
    model.save_model(str(path))
    return path


def trained_on(folder, rows):
    path, data = folder / "rows.bin", folder / "rows.txt"
    lines = (f"__label__{y} {' '.join(x.split()[:150])}\n" for x, y in zip(*rows, strict=True))
    data.write_text("".join(lines), "utf-8")
    options = {"dim": 8, "epoch": 12, "lr": 1.0, "minCount": 3, "thread": 12, "verbose": 0}
    fasttext.train_supervised(str(data), **options).save_model(str(path))
    return path
