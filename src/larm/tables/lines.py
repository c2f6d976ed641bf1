"""Formats with one text a line: plain, and fastText's."""

import re
from collections import defaultdict
from collections.abc import Iterator

from larm.errors import notice
from larm.tables.batches import Batch, Columnar, Records, split_into_strings
from larm.tables.decoding import Lines
from larm.tables.table import Source, Table

# As in fastText, only ASCII white space and NUL end a word.
_LABEL = re.compile(r"(?<![^\s\0])__label__([^\s\0]+)", re.ASCII)
_QUOTED = re.compile(r'"((?:[^"]++|"")*+)"[,;\s]*')
_CUT = re.compile(r"(.*?)([,;|])(.+)")


def read_lines(blocks: Iterator[Lines], source: Source) -> Table:
    import pyarrow

    def batch(block: Lines) -> Batch:
        content = block.checked(source)
        if b"\r" in content:
            content = content.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        texts = split_into_strings(content if content[-1:] == b"\n" else content + b"\n", b"\n")
        numbers = range(block.first, block.first + len(texts))
        return Columnar(source.name, "line", numbers, pyarrow.record_batch([texts], schema=schema))

    schema = pyarrow.schema({"text": pyarrow.string()})
    return Table(source, map(batch, blocks), ["text"], schema=schema)


def read_fasttext(blocks: Iterator[Lines], source: Source) -> Table:
    def batch(block: Lines) -> Batch:
        numbers, records = [], []
        for number, line in enumerate(block.checked(source).splitlines(), block.first):
            pieces = _LABEL.split(_unquoted(line.decode()))
            labels = [*dict.fromkeys(name for word in pieces[1::2] for name in _labels_in(word))]
            text = " ".join(filter(None, map(str.strip, pieces[::2])))
            if labels or text or not source.is_labelled:
                numbers.append(number)
                label = labels if len(labels) > 1 else "".join(labels)
                records.append({"label": label, "text": text})
        return Records(source.name, "line", numbers, records)

    return Table(source, map(batch, blocks), ["label", "text"])


def _labels_in(word: str) -> list[str]:
    """People join labels with a comma, or with nothing."""
    return [name.rstrip(",;|") or name for name in word.split("__label__") if name]


def is_fasttext(lines: list[str], source: Source) -> bool:
    """Lines with `__label__`, unless that is only how a table's first column spells its labels."""
    labels = [match[1] for line in lines if (match := _LABEL.search(_unquoted(line)))]
    if len(labels) <= len(lines) / 2:
        return False
    if re.search(r"\blabel\b", lines[0]) and "__label__" not in lines[0]:
        return False
    cuts = [match.groups() for label in labels if (match := _CUT.fullmatch(label))]
    cuts = [cut for cut in cuts if not cut[2].startswith("__label__")]
    if len(cuts) < 0.9 * len(labels):
        return True
    tails = {tail for _, _, tail in cuts}
    is_varied = len(tails) > len(cuts) / 4
    if cuts[0][1] == "|":
        is_text = sum(tail[0].islower() or tail[0] == '"' for tail in tails) > len(tails) / 2
        is_table = is_text and len(tails) > 10 and _are_first_words(cuts)
    elif len({head for head, _, _ in cuts}) == 1:
        is_table = is_varied
    else:
        is_table = source.is_called_csv or is_varied or _are_first_words(cuts)
    reading, label, other = (
        ("a table", cuts[0][0], "fasttext") if is_table else ("fastText's lines", labels[0], "csv")
    )
    notice(
        f"{source.name} is read as {reading}, with labels such as {label!r:.40}; "
        f"--format {other} overrides this"
    )
    return not is_table


def _are_first_words(cuts: list[tuple[str, ...]]) -> bool:
    """Unlike labels' second parts, some of those are rare, and common ones go with any label."""
    heads = defaultdict(list)
    for head, _, tail in cuts:
        heads[tail].append(head)
    are_shared = [len(set(before)) > 1 for before in heads.values() if len(before) > 1]
    rare = len(heads) - len(are_shared)
    return rare > len(cuts) / 100 and sum(are_shared) > len(are_shared) / 3


def _unquoted(line: str) -> str:
    """A CSV writer puts quotes around a whole line that holds a comma."""
    is_quoted = line[:1] == '"' and "__label__" in line and (match := _QUOTED.fullmatch(line))
    return match[1].replace('""', '"') if is_quoted and match else line
