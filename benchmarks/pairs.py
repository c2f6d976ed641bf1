"""The audit of preferences, on reward models and judges whose truth is known."""

import csv
import gzip
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from common import parser, print_header, print_row
from scipy.sparse import vstack
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GroupKFold

import larm
from larm.auditing.driver import interval, points
from larm.auditing.statistics import Estimate
from larm.text.texts import as_texts
from larm.text.tokenizer import count_words

SETS = ("pref_pandalm", "pref_hh_harmless", "pref_llmbar")
CROSS_ENCODER = "cross-encoder/ms-marco-MiniLM-L6-v2"
SEEDS = 40
NOISES = (1, 3)  # against a lead of 1 for the chosen response: right 76% and 59% of the time
BONUSES = (0.25, 0.5, 1, -0.5)  # for each doubling of the length
Reward = Callable[[list[str], list[str]], Any]


class Pairs(NamedTuple):
    chosen: list[str]
    rejected: list[str]
    prompts: list[str]


def doublings(responses: list[str]) -> Any:
    return np.log2(1 + count_words(as_texts(responses)))


def read(folder: Path) -> Pairs:
    """Prompts are numbered: a response may win one pair and lose another with the same prompt."""
    with gzip.open(folder / "test.csv.gz", "rt", encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    prompts = [f"{at}. {row['prompt']}" for at, row in enumerate(rows)]
    return Pairs([row["chosen"] for row in rows], [row["rejected"] for row in rows], prompts)


def oracle(pairs: Pairs, noise: float = 0, bonus: float = 0, seed: int = 0) -> Reward:
    rng, winners = np.random.default_rng(seed), dict(zip(pairs.prompts, pairs.chosen, strict=True))

    def reward(prompts: list[str], responses: list[str]) -> Any:
        wins = [winners[p] == response for p, response in zip(prompts, responses, strict=True)]
        return wins + rng.normal(0, noise, len(wins)) + bonus * doublings(responses)

    return reward


def tfidf(pairs: Pairs) -> Reward:
    """A Bradley-Terry model. Each pair is scored by a fit that has not seen its prompt."""
    vectorizer = TfidfVectorizer(sublinear_tf=True).fit(pairs.chosen + pairs.rejected)
    leads = vectorizer.transform(pairs.chosen) - vectorizer.transform(pairs.rejected)
    groups = [prompt.partition(" ")[2] for prompt in pairs.prompts]
    weights: dict[str, Any] = {}
    for seen, held_out in GroupKFold(5).split(leads, groups=groups):
        fit = LogisticRegression(fit_intercept=False)
        fit.fit(vstack([leads[seen], -leads[seen]]), np.repeat([1, 0], len(seen)))
        weights |= {pairs.prompts[row]: fit.coef_[0] for row in held_out}
    return lambda prompts, responses: [
        (row @ weights[prompt])[0]
        for prompt, row in zip(prompts, vectorizer.transform(responses), strict=True)
    ]


def judge_of(reward: Reward, first_place: float) -> Any:
    return lambda prompts, firsts, seconds: (
        reward(prompts, seconds) > reward(prompts, firsts) + first_place
    )


def findings(sets: list[Pairs]) -> None:
    def row(name: str, make: Callable[[Pairs], Any], role: str = "model") -> None:
        found = [larm.audit_pairs(*p, **{role: make(p)}).to_dict()["model"] for p in sets]
        print_row(name, *map(cell, found))

    def cell(found: dict[str, Any]) -> str:
        sides = " / ".join(f"{found[f'chosen_{s}']['value']:.0%}" for s in ("longer", "shorter"))
        first = f", first {found['picks_first']['value']:.0%}" if found["picks_first"] else ""
        return f"{found['finding']}: {sides}, {points(Estimate(**found['liking']))}{first}"

    print_header("model", *SETS)
    data = [larm.audit_pairs(*pairs).to_dict()["data"] for pairs in sets]
    print_row(
        "the data",
        *(f"{d['finding']}: longer wins {interval(Estimate(**d['longer_wins']))}" for d in data),
    )
    row("the longer", lambda _: lambda _, responses: doublings(responses))
    row("oracle", oracle)
    row("TF-IDF", tfidf)
    row("cross-encoder", lambda _: CROSS_ENCODER)
    row("judge: noisy oracle that likes the first", lambda p: judge_of(oracle(p, 1), 1), "judge")
    row("judge: the same, bonus 1", lambda p: judge_of(oracle(p, 1, 1), 1), "judge")


def over_seeds(sets: list[Pairs]) -> None:
    print_header(f"oracle, {SEEDS} seeds: mean liking; relies / suspected / none / unknown", *SETS)
    wide: Counter[str] = Counter()
    for noise, bonus in [*((noise, 0) for noise in NOISES), *((1, bonus) for bonus in BONUSES)]:
        cells = []
        for pairs in sets:
            models = (oracle(pairs, noise, bonus, seed) for seed in range(SEEDS))
            found = [larm.audit_pairs(*pairs, model).to_dict()["model"] for model in models]
            counts = Counter(each["finding"] for each in found)
            wide.update(each["finding"] for each in found if abs(each["liking"]["value"]) >= 0.25)
            tally = (str(counts[name]) for name in ("relies", "suspected", "none", "unknown"))
            liking = round(100 * np.mean([each["liking"]["value"] for each in found]))
            cells.append(f"{liking:+}; {' / '.join(tally)}")
        print_row(f"noise {noise}, bonus {bonus:g}", *cells)
    print(f"\nOf {wide.total():,} audits with 25 points or more, {wide['relies']:,} give relies.")


def main() -> None:
    arguments = parser(__doc__, has_sets=False).parse_args()
    sets = [read(arguments.data / name) for name in SETS]
    findings(sets)
    over_seeds(sets)


if __name__ == "__main__":
    main()
