"""The papers' data sets, in larm's layout or as Zhang, Zhao and LeCun (2015) published them."""

from collections.abc import Iterable
from typing import NamedTuple

from larm.errors import InputError
from larm.papers.lab import Lab
from larm.tables.table import open_table

_ZHANG_FOLDERS = {
    "ag_news": "ag_news_csv",
    "dbpedia14": "dbpedia_csv",
    "amazon_reviews": "amazon_review_polarity_csv",
}


class Rows(NamedTuple):
    texts: list[str]
    labels: list[str]

    def take(self, rows: Iterable[int]) -> "Rows":
        chosen = list(rows)
        return Rows([self.texts[row] for row in chosen], [self.labels[row] for row in chosen])


class Dataset(NamedTuple):
    name: str
    train: Rows
    test: Rows


def load_dataset(lab: Lab, name: str) -> Dataset:
    return Dataset(name, _load(lab, name, "train"), _load(lab, name, "test"))


def _load(lab: Lab, name: str, part: str) -> Rows:
    folders, files = (name, _ZHANG_FOLDERS[name]), (f"{part}.csv.gz", f"{part}.csv")
    paths = [path for d in folders for f in files if (path := lab.data / d / f).is_file()]
    if not paths:
        raise InputError(
            f"{lab.data} lacks {name}/{part}.csv (or .csv.gz, with the header label,text), and "
            f"Zhang et al.'s {_ZHANG_FOLDERS[name]}/{part}.csv"
        )
    with open_table(str(paths[0])) as table:
        # Zhang's files have no header: a class number, a title and a body, with \n for a new line.
        cells = [*([] if "label" in table.columns else [table.columns]), *table.rows]
    rows = Rows(
        [" ".join(c[1:]).replace("\\n", " ") if len(c) > 2 else c[1] for c in cells],
        [c[0] for c in cells],
    )
    if lab.rows and len(cells) > lab.rows:  # Some of Zhang's files are sorted by class.
        return rows.take(at * len(cells) // lab.rows for at in range(lab.rows))
    return rows
