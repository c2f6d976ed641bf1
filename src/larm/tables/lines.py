"""Formats with one text a line: plain, and fastText's."""

import re
from collections.abc import Iterator

from larm.tables.table import Row, Source, Table

FASTTEXT_LABEL = re.compile(r"(?<!\S)__label__(\S+)")


def lines_table(lines: Iterator[str], source: Source) -> Table:
    rows = ((number, [line.rstrip("\r\n")]) for number, line in enumerate(lines, 1))
    return Table(source.name, ["text"], rows)


def fasttext_table(lines: Iterator[str], source: Source) -> Table:
    def rows() -> Iterator[Row]:
        for number, line in enumerate(lines, 1):
            pieces = FASTTEXT_LABEL.split(line)
            labels, text = (
                list(dict.fromkeys(pieces[1::2])),
                " ".join(filter(None, map(str.strip, pieces[::2]))),
            )
            if labels or text or not source.is_labelled:
                yield number, [labels if len(labels) > 1 else "".join(labels), text]

    return Table(source.name, ["label", "text"], rows())
