"""Does this multi-label model rely on length? Each label is a question of yes or no."""

from typing import Any

import numpy as np
from scipy.stats import rankdata

from larm.arrays import Ints
from larm.auditing.label_sets import LabelSets
from larm.auditing.model_question import concluded, run_probes, sample
from larm.auditing.splits import LEAST_TEXTS, Answered, gap_test
from larm.auditing.subject import Subject
from larm.labels import Label
from larm.tasks import Progress
from larm.text.cropping import repeated

_MOST_PROBED, _CALLS_PER_PROBED = 5, 4000
_SCOUTING = 0.04  # of the cap on calls
_MOVING = 0.1  # of the answers
_LEAST_WITHOUT = 500  # texts to probe that lack the label, however few have it


def examine_set_model(
    subject: Subject,
    texts: list[str],
    lengths: Ints,
    labels: LabelSets,
    classes: list[Label],
    seed: int,
    progress: Progress,
) -> dict[str, Any]:
    rng = np.random.default_rng(seed)
    progress("Asking about the texts", 0, 0)
    rows = sample(len(texts), subject, rng)
    given = subject.ask_sets([texts[row] for row in rows])
    rows, answers = rows[list(given)], LabelSets(list(given.values()))
    texts, lengths, labels = [texts[row] for row in rows], lengths[rows], labels[rows]
    if not texts:
        return concluded(subject)
    subject.check_labels(set().union(*answers.sets))

    def about(label: int) -> Answered:
        return Answered(texts, lengths, labels.have(label) * 1, answers.have(label) * 1)

    progress("Swapping lengths", 0, 0)
    tested, gap_tests = labels.splitting(2 * LEAST_TEXTS), {}
    for label in tested:
        if test := gap_test(about(label), 1, len(tested), subject.about(label)):
            gap_tests[label] = {"label": classes[label], **test}

    progress("Probing", 0, 0)
    ranked = _moving(subject, texts, lengths, answers, len(classes)) + _by_length(lengths, labels)
    count = np.clip(subject.calls.most // _CALLS_PER_PROBED, 1, _MOST_PROBED)
    probed, probes = list(dict.fromkeys(ranked))[:count], []
    for label in probed:
        real, names = _balanced(about(label)), {0: f"not {classes[label]}", 1: classes[label]}
        calls = subject.calls.most // len(probed)
        yes_or_no = subject.about(label)
        for probe in run_probes(yes_or_no, real, rng, calls, label in gap_tests, is_tag=True):
            probes.append(probe | {"label": names.get(probe["label"]), "about": classes[label]})
    is_right = np.array(
        [own == truth for own, truth in zip(answers.sets, labels.sets, strict=True)]
    )
    return concluded(subject, lengths, is_right, list(gap_tests.values()), probes)


def _moving(
    subject: Subject, texts: list[str], lengths: Ints, answers: LabelSets, classes: int
) -> list[int]:
    """The label that most texts gain or lose when they are repeated, if many do."""
    words, count = 3 * int(np.quantile(lengths, 0.9)), int(_SCOUTING * subject.calls.most)
    pairs = zip(texts[:count], lengths.tolist(), strict=False)
    long = subject.ask_sets([repeated(text, length, words) for text, length in pairs])
    before, after = answers[long], LabelSets(list(long.values()))
    moves = np.abs([after.count(label) - before.count(label) for label in range(classes)])
    return [int(moves.argmax())] if moves.max() > _MOVING * len(long) else []


def _by_length(lengths: Ints, labels: LabelSets) -> list[int]:
    """The labels, from the one whose texts differ most surely from the others in length."""
    ranks = rankdata(lengths) - (len(lengths) + 1) / 2

    def sureness(label: int) -> float:
        count = labels.count(label)
        return float(abs(ranks[labels.have(label)].sum()) / np.sqrt(count * (len(labels) - count)))

    return sorted(labels.splitting(LEAST_TEXTS), key=sureness, reverse=True)


def _balanced(real: Answered) -> Answered:
    """Texts with the label and without it by turns, for the probes take the first that come."""
    have, lack = np.flatnonzero(real.labels), np.flatnonzero(real.labels == 0)
    lack = lack[: max(len(have), _LEAST_WITHOUT)]
    turns = np.argsort(np.r_[: len(have), : len(lack)], kind="stable")
    rows = np.r_[have, lack][turns]
    return Answered([real.texts[row] for row in rows], *(column[rows] for column in real[1:]))
