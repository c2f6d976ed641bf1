"""A summary for people: tables for the terminal, and for a page also plots and documents."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import TYPE_CHECKING, Any

import numpy as np

from larm.arrays import Floats
from larm.corpus.summary import QUANTILES, SKIPPED, Summary
from larm.errors import InputError
from larm.report.document import Listing, Plot, Report, Section
from larm.tables.batches import as_list
from larm.tables.opening import open_table
from larm.tables.table import Source

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_SHARDS_SHOWN, _BESIDE, _CHARACTERS, _POINTS = 4, 3, 700, 2000


def totals(done: dict[str, Any]) -> list[list[str]]:
    def with_parts(total: int, parts: dict[str, int]) -> str:
        listed = ", ".join(f"{count:,} {name}" for name, count in parts.items() if count)
        return f"{total:,} ({listed})" if listed else f"{total:,}"

    states = {"done earlier": done["resumed"], "failed": len(done["failed"])}
    rows = [
        ["shards", with_parts(done["shards"], states)],
        ["rows", f"{done['rows']:,}"],
        ["kept", _share(done, "kept", "rows")],
        ["skipped", with_parts(done["skipped"], {why: done[n] for n, why in SKIPPED.items()})],
    ]
    if done["cutoff"] is not None:
        rows.append(["lowest score kept", _score(done["cutoff"])])
    if check := done["check"]:
        rows.append(["read", f"{done['share_read']:.1%} of the text"])
        differing = f"{check['differing']:,} of {check['checked']:,} decisions differ"
        lost = f"{check['lost']:,} of {check['kept_whole']:,} to keep were lost"
        rows.append(["also read whole", f"{differing}; {lost}"])
    return rows


def by_step(done: dict[str, Any]) -> Listing:
    def column(step: dict[str, Any]) -> list[str]:
        correlation = step["length_correlation"]
        return [
            f"{step['rows']:,}",
            _share(step, "kept", "rows"),
            _share(step, "characters_kept", "characters"),
            *(_score(step["quantiles"].get(str(share))) for share in QUANTILES),
            "-" if correlation is None else f"{correlation:+.2f}",
        ]

    quantiles = (f"{share:.0%} quantile" for share in QUANTILES)
    names = [
        "rows",
        "rows kept",
        "text kept, characters",
        *quantiles,
        "rank correlation with length",
    ]
    rows = [[*row] for row in zip(names, *map(column, done["steps"]), strict=True)]
    return Listing("By step", ["step", *(step["score_field"] for step in done["steps"])], rows)


def _share(counts: dict[str, Any], part: str, whole: str) -> str:
    return f"{counts[part]:,} ({counts[part] / max(counts[whole], 1):.1%})"


def _score(score: float | None) -> str:
    """A probability near 1 needs its last digits."""
    if score is None:
        return "-"
    nines = -int(np.log10(1 - score)) if 0 < score < 1 else 0
    return f"{score:.{4 + nines}g}"


def full_report(summary: Summary, reading: Source) -> Report:
    done = summary.as_json
    tables = [Listing("In all", ["", ""], totals(done)), by_step(done)]
    sections = [Section("What was kept", [*summary.errors, *summary.warnings()], tables)]
    for at, (step, _, paths) in enumerate(summary.scorers):
        if len((sample := summary.sample(at))["score"]):
            picks = _picks(sample, [*done["steps"][at]["quantiles"].values()])
            texts = _texts({*chain(*picks.values())}, sample, summary, reading, paths)
            listings = [
                Listing(
                    title,
                    ["document", "score", "characters", "fate"],
                    [[texts.get(row, "(no longer there)"), *_about(sample, row)] for row in rows],
                )
                for title, rows in picks.items()
                if rows
            ]
            plot = Plot("The scores, and how they go with length", partial(_draw, sample))
            heading = f"Step {at + 1}: {step.score_field}"
            sections.append(Section(heading, [f"By {step.model}."], listings, [plot]))
    return Report("larm filter", sections)


def _picks(sample: dict[str, Floats], quantiles: list[float]) -> dict[str, list[int]]:
    """Rows of the sample, by heading. They are from a few shards, which are read again."""
    shards, rows = np.unique(sample["shard"]), np.argsort(sample["score"], kind="stable")
    rows = rows[np.isin(sample["shard"][rows], shards[:: -(-len(shards) // _SHARDS_SHOWN)])]
    nearest = [int(rows[np.abs(sample["score"][rows] - own).argmin()]) for own in quantiles]
    # With two bounds there are two cuts.
    cuts = (np.flatnonzero(np.diff(sample["is_kept"][rows])) + 1).tolist()
    beside = (rows[max(0, at - _BESIDE) : at + _BESIDE].tolist() for at in cuts[:1] + cuts[-1:])
    return {
        f"At the quantiles {', '.join(f'{share:.0%}' for share in QUANTILES)}": nearest,
        "On both sides of the cut": [*dict.fromkeys(chain(*beside))],
    }


def _texts(
    rows: set[int],
    sample: dict[str, Floats],
    summary: Summary,
    reading: Source,
    paths: Sequence[str],
) -> dict[int, str]:
    texts = {}
    for shard in {int(sample["shard"][row]) for row in rows}:
        wanted = {int(sample["number"][row]): row for row in rows if sample["shard"][row] == shard}
        receipt = summary.sound[shard]
        with suppress(InputError), open_table(replace(reading, path=receipt.source)) as table:
            for batch in table.batches:
                part = batch.take([at for at, n in enumerate(batch.numbers) if n in wanted])
                for number, text in zip(part.numbers, as_list(part.texts(paths)[0]), strict=True):
                    start = " ".join(text[:_CHARACTERS].split()) + "…" * (len(text) > _CHARACTERS)
                    texts[wanted.pop(number)] = f"{start} ({receipt.name}, {batch.unit} {number:,})"
                if not wanted:
                    break
    return texts


def _about(sample: dict[str, Floats], row: int) -> list[str]:
    fate = "kept" if sample["is_kept"][row] else "dropped"
    return [_score(sample["score"][row]), f"{sample['length'][row]:,.0f}", fate]


def _draw(sample: dict[str, Floats], figure: "Figure") -> None:
    order = np.argsort(sample["score"], kind="stable")
    scores, lengths, weights = (sample[name][order] for name in ("score", "length", "weight"))
    ranks, is_kept = 100 * weights.cumsum() / weights.sum(), sample["is_kept"][order] > 0
    by_rank, by_length = figure.subplots(1, 2)
    for name, is_own, colour in ("dropped", ~is_kept, "#9aa3b2"), ("kept", is_kept, "#1f77b4"):
        rows = np.flatnonzero(is_own)[:: 1 + len(scores) // _POINTS]
        by_rank.scatter(ranks[rows], scores[rows], 6, colour, label=name, linewidths=0)
        by_length.scatter(lengths[rows], ranks[rows], 6, colour, alpha=0.6, linewidths=0)
    by_rank.set(xlabel="quantile, %", ylabel="score")
    by_rank.legend(markerscale=2)
    by_length.set(xlabel="characters", ylabel="quantile of the score, %", xscale="log")
