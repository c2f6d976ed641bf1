"""What the benchmarks share: the data folder, and Markdown tables."""

import argparse
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from larm.tables.table import read_labelled

SETS = [
    "ag_news",
    "dbpedia14",
    "amazon_reviews",
    "imdb",
    "20newsgroups",
    "banking77",
    "sms_spam",
    "waimai_10k_zh",
]


class Rows(NamedTuple):
    texts: list[str]
    labels: list[str]

    def take(self, rows: Sequence[int]) -> "Rows":
        return Rows([self.texts[row] for row in rows], [self.labels[row] for row in rows])


def parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path, help="holds NAME/train.csv.gz and NAME/test.csv.gz")
    parser.add_argument("--sets", nargs="+", metavar="NAME", help="default: the reference sets")
    return parser


def chosen_sets(arguments: argparse.Namespace) -> list[Path]:
    """The named sets; else the reference sets that the folder has; else all that it has."""
    present = sorted(path.parent.name for path in arguments.data.glob("*/train.csv*"))
    names = arguments.sets or [name for name in SETS if name in present] or present
    if not names or set(names) - set(present):
        raise SystemExit(f"{arguments.data} has these data sets: {', '.join(present) or 'none'}")
    return [arguments.data / name for name in names]


def load(folder: Path, part: str) -> Rows:
    return Rows(*read_labelled(str(min(folder.glob(f"{part}.csv*"))), ["text"], "label"))


def print_header(*titles: str) -> None:
    print()
    print_row(*titles)
    print("|" + "---|" * len(titles))


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)
