"""What a report consists of. Every string in it is plain text."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from larm.files import UNPRINTABLE

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Listing(NamedTuple):
    title: str
    header: list[str]  # The columns after the first hold figures.
    rows: list[list[str]]
    unfolded: int | None = None  # A page shows so many rows, and the others on a click.

    @property
    def width(self) -> int:
        """About how many characters it takes, if only the header wraps."""
        words = [max(name.split(), key=len, default="") for name in self.header]
        return sum(2 + max(map(len, column)) for column in zip(words, *self.rows, strict=True))


class Plot(NamedTuple):
    title: str
    draw: Callable[["Figure"], None]


class Section(NamedTuple):
    heading: str
    paragraphs: Sequence[str] = ()
    tables: Sequence[Listing] = ()
    plots: Sequence[Plot] = ()
    finding: tuple[str, str] | None = None  # its words, and "good", "doubtful" or "bad"


class Report(NamedTuple):
    title: str
    sections: list[Section]
    about: Sequence[tuple[str, str]] = ()  # what it is a report of, such as the model and the data
    terms: Sequence[tuple[str, str]] = ()  # with their meanings


def plain(value: object) -> str:
    """A user's text with no power over a terminal or a page's layout."""
    return UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], str(value))


def percent(share: float | None, decimals: int = 1) -> str:
    return "-" if share is None else f"{share:z.{decimals}%}"


def by_length(title: str, bands: list[dict[str, Any]], share: str) -> Listing:
    rows = [
        [f"{band['shortest']:,} to {band['longest']:,}", f"{band['rows']:,}", percent(band[share])]
        for band in bands
    ]
    return Listing(title, ["words", "rows", share.replace("_", " ")], rows)
