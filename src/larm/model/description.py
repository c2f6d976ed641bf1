"""What a model is, and how it did on held-out texts: as `Model.info`, and as lines to print."""

from typing import Any

import numpy as np

from larm.model.contents import Contents

_MOST_CLASSES_SHOWN, _WEAKEST_SHOWN = 20, 3
_FEWEST_TO_JUDGE = 5  # held-out texts of a class

Lines = list[tuple[str, str]]


def describe(contents: Contents) -> dict[str, Any]:
    reader, calibration, notes = contents.reader, contents.calibration, contents.notes
    return {
        "reader": reader.name,
        **reader.describe(),
        "chosen": dict(notes.choices),
        "classes": contents.classes.tolist(),
        "rows": notes.rows,
        "tolerance": calibration.tolerance,
        **contents.decision.describe(contents.classes),
        "recall": _recall(contents),
        "ignore_length": notes.ignore_length,
        "columns": {"text": list(notes.columns.text), "label": notes.columns.label},
        "unlabelled": notes.unlabelled and dict(notes.unlabelled),
        "held_out": _held_out(contents),
    }


def summary(contents: Contents) -> Lines:
    facts = describe(contents)
    classes = facts["classes"]
    shown = ", ".join(map(str, classes[:_MOST_CLASSES_SHOWN]))
    more = ", ..." if len(classes) > _MOST_CLASSES_SHOWN else ""
    return [
        *([("classes", f"{len(classes):,}: {shown}{more}")] if classes else []),
        *([("trained on", f"{facts['rows']:,} rows")] if facts["rows"] else []),
        *([("length", "ignored: it says nothing about the answer")] * facts["ignore_length"]),
        *_unlabelled_lines(facts["unlabelled"]),
        *(("chosen " + n.replace("_", " "), _shown(v)) for n, v in facts["chosen"].items()),
        *contents.decision.summary(contents.classes),
        *_tolerance_lines(contents),
        *_held_out_lines(contents, facts["held_out"]),
        *map(_recall_line, facts["recall"]),
    ]


def _held_out(contents: Contents) -> dict[str, Any] | None:
    """Without true labels there is agreement, not accuracy."""
    calibration = contents.calibration
    if calibration.reference == "nothing":
        return None
    if calibration.measures:
        return {"rows": calibration.rows, **calibration.measures}
    level = calibration.level(calibration.default_tolerance)
    has_labels, right = (
        calibration.reference == "labels",
        float(calibration.stops.accuracies[level]),
    )
    facts = {
        "rows": calibration.rows,
        "accuracy": right if has_labels else None,
        "accuracy_whole": calibration.accuracy_whole if has_labels else None,
        "share_read": float(calibration.stops.shares_read[level]),
        **({} if has_labels else {"agreement": right, "agreement_with": calibration.reference}),
    }
    if calibration.counts is None:
        return facts
    rows, given, hits = calibration.counts.T
    judged = np.flatnonzero(rows >= min(_FEWEST_TO_JUDGE, max(rows.max(), 1)))
    by_f1 = judged[np.argsort(hits[judged] / (rows + given)[judged], kind="stable")]
    weakest = by_f1[: min(_WEAKEST_SHOWN, len(rows) - 1)]
    return facts | {
        "commonest_share": float(rows.max() / calibration.rows),
        "weakest": [_of_class(contents, at) for at in weakest.tolist()],
    }


def _of_class(contents: Contents, at: int) -> dict[str, Any]:
    assert contents.calibration.counts is not None
    rows, given, hits = contents.calibration.counts[at].tolist()
    return {
        "label": contents.classes.item(at),
        "precision": hits / given if given else None,
        "recall": hits / rows if rows else None,
    }


def _recall(contents: Contents) -> list[dict[str, Any]]:
    return [
        _of_class(contents, target.label)
        | {"target": target.recall, "precision_without": target.precision_without}
        for target in contents.calibration.recall
    ]


def _recall_line(facts: dict[str, Any]) -> tuple[str, str]:
    now, before = _percent(facts["precision"]), _percent(facts["precision_without"])
    cost = f"at a precision of {now}, where it would be {before} without this target"
    return f"recall of {facts['label']}", f"{_percent(facts['target'])} or more, {cost}"


def _tolerance_lines(contents: Contents) -> Lines:
    calibration = contents.calibration
    if calibration.tolerance is None:
        return []
    if calibration.reference == "nothing":
        return [("stopping", "reads whole texts until you run larm calibrate")]
    shown = f"{calibration.tolerance:g}"
    if calibration.tolerance != calibration.default_tolerance:
        saving = 1 - calibration.stops.shares_read[calibration.level(calibration.tolerance)]
        shown += f", but it reads whole texts: stopping would save only {saving:.0%} of the words"
    return [("tolerance", shown)]


def _held_out_lines(contents: Contents, facts: dict[str, Any] | None) -> Lines:
    if facts is None:
        return []
    lines, titles = (
        [("held out", f"{facts['rows']:,} texts, for the figures below")],
        contents.decision.measures,
    )
    if "accuracy" not in facts:
        return lines + [(title, _figure(facts[name])) for name, title in titles.items()]
    if "agreement" in facts:
        shares = {f"agreement with {facts['agreement_with']}": facts["agreement"]}
    else:
        shares = {f"{titles['accuracy']}, whole texts": facts["accuracy_whole"]}
        if facts["share_read"] < 1:
            shares[f"{titles['accuracy']}, stopping early"] = facts["accuracy"]
    if "commonest_share" in facts:
        shares["share of the commonest class"] = facts["commonest_share"]
    shares["share of words read"] = facts["share_read"]
    lines += [(name, _percent(share)) for name, share in shares.items()]
    for at, own in enumerate(facts.get("weakest", [])):
        figures = f"precision {_percent(own['precision'])}, recall {_percent(own['recall'])}"
        lines.append(("" if at else "weakest classes", f"{own['label']}: {figures}"))
    return lines


def _unlabelled_lines(facts: dict[str, Any] | None) -> Lines:
    if facts is None:
        return []
    lines = [("self-trained on", f"{facts['self_trained']:,} texts")]
    if facts["teacher"] is None:
        return lines
    account = (
        "{teacher}: {calls:,} calls, {taught:,} answers used, {failures:,} failures, "
        "{unknown_labels:,} unknown labels"
    )
    return [("teacher", account.format(**facts)), *lines]


def _shown(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return f"{value:g}" if isinstance(value, float) else str(value)


def _percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.1%}"


def _figure(value: float | None) -> str:
    return "-" if value is None else f"{value:.3g}"
