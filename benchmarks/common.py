"""What the benchmarks share: the data folder, and Markdown tables."""

import argparse
import warnings
from pathlib import Path

from larm.base.errors import LarmNotice
from larm.papers.datasets import Rows
from larm.tables.reading import read_labelled
from larm.tables.table import Source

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
    warnings.simplefilter("ignore", LarmNotice)
    return Rows(*read_labelled(Source(str(min(folder.glob(f"{part}.csv*")))))[:2])


def print_header(*titles: str) -> None:
    print()
    print_row(*titles)
    print("|" + "---|" * len(titles))


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)
