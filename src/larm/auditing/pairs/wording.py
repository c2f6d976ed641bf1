"""The findings about pairs: in plain words with a next step, and as evidence."""

from larm.arrays import Ints
from larm.auditing.driver import Telling, interval, points
from larm.auditing.pairs.questions import (
    PairFindings,
    PreferenceBand,
    PreferenceFindings,
    RatioBand,
)
from larm.auditing.statistics import Estimate
from larm.report.document import Listing, Plot
from larm.report.plots import histograms

_RATIO = "longer over shorter"
TERMS = [
    ("chosen, rejected", "The response that the data prefers, and the other."),
    (_RATIO, "How many times as long a pair's longer response is as its shorter."),
    (
        "liking for length",
        "The accuracy where the chosen response is the longer, less that where it is the shorter. "
        "It is 0 for a model that agrees with the labels, or errs at random.",
    ),
]


def tell_pairs(found: PairFindings, lengths: Ints, unit: str) -> Telling:
    sentences = ["It is unknown whether length wins: that needs ten pairs that differ in length."]
    if wins := found.longer_wins:
        opening = {
            "predictive": "Length predicts the preference in this data",
            "none": "Length says little or nothing about the preference in this data",
        }.get(found.finding, "There are too few pairs to tell")
        shorter = f", and the shorter {1 - wins.value:.0%}" * (wins.value < 0.5)
        sentences = [
            f"{opening}: the longer response wins {interval(wins)} of the "
            f"{found.rows - found.equal:,} pairs that differ in length{shorter}."
        ]
        band = max(found.bands, key=lambda band: _sureness(band.longer_wins))
        if found.finding == "predictive" and _sureness(band.longer_wins) > _sureness(wins):
            sentences += [
                f"Where it is {_ratios(band)} as long, it wins {interval(band.longer_wins)}."
            ]
    rows = [[_ratios(band), f"{band.rows:,}", interval(band.longer_wins)] for band in found.bands]
    rows.append(["equal", f"{found.equal:,}", "-"])
    series = {"chosen": lengths[:, 0], "rejected": lengths[:, 1]}
    return Telling(
        sentences,
        {"predictive": "A model trained on it may learn that: audit the model on held-out pairs."},
        [
            Listing(
                f"By size of the difference ({unit})", [_RATIO, "pairs", "the longer wins"], rows
            )
        ],
        [Plot("Length of the responses", lambda figure: histograms(figure, {"": series}, unit))],
    )


def tell_preferences(found: PreferenceFindings) -> Telling:
    sentences = [
        "To tell a liking for length from agreement with the labels, it must answer ten pairs in "
        "which the chosen response is the longer, and ten in which it is the shorter."
    ]
    figures = found.chosen_longer, found.chosen_shorter, found.picks_longer, found.longer_wins
    if found.liking:
        longer, shorter, picks, wins = (f"{own.value:.0%}" for own in figures if own)
        sentences = [
            f"It agrees with {longer} of the labels where the chosen response is the longer, and "
            f"{shorter} where it is the shorter: a liking for length of {points(found.liking)} "
            f"points. It picks the longer response {picks} of the time, and the labels {wins}."
        ]
    if (first := found.picks_first) and _sureness(first) > 0:
        sentences.append(
            f"Apart from length, it favours the {'first' if first.value > 0.5 else 'second'} "
            f"place: it picks the first {interval(first)} of the time."
        )
    if found.ties:
        sentences.append(f"It has no preference in {found.ties:,} of {found.rows:,} pairs.")
    if found.cut_alike:
        sentences.append(
            f"{found.cut_alike:,} pairs count for nothing: both responses exceed what it reads."
        )
    parts: list[tuple[str, PreferenceBand | PreferenceFindings]] = [
        (_ratios(band), band) for band in found.bands
    ]
    rows = [
        [name, f"{own.rows:,}", interval(own.chosen_longer), interval(own.chosen_shorter)]
        for name, own in [*parts, ("all", found)]
    ]
    return Telling(
        sentences,
        {
            "relies": "Compare responses of like length only, or train it on pairs in which the "
            "longer and the shorter response win equally often.",
            "suspected": "Audit more pairs, and read some of those that it gets wrong.",
            "unknown": "Audit more pairs that it can read whole and tell apart, both where the "
            "longer response wins and where it loses.",
        },
        [Listing("Accuracy", [_RATIO, "pairs", "chosen is longer", "chosen is shorter"], rows)],
    )


def _ratios(band: RatioBand) -> str:
    low, high = band.ratio_over, band.ratio_up_to
    return f"{low:g} to {high:g} times" if high else f"over {low:g} times"


def _sureness(share: Estimate | None) -> float:
    return share.clearance(0.5) if share else -1
