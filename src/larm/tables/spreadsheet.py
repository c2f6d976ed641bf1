"""xlsx workbooks, as their user sees them."""

import os
import re
import zipfile
import zlib
from collections.abc import Iterator
from typing import Any, BinaryIO
from xml.etree import ElementTree

from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    CellError,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from larm.errors import InputError, notice, warn
from larm.tables.batches import Batch, in_batches
from larm.tables.header import Layout
from larm.tables.table import Source, Table

# The reader lays a sheet out whole, with a copy of a shared string for each cell. It also tells
# nothing of hidden rows, or of formulas without a value. So the XML is searched too.
_MOST_CELLS, _FREE_CELLS, _MOST_SPARSENESS = 50_000_000, 5_000_000, 10
_CELL_NAME = re.compile(rb"""\sr=["']([A-Z]{1,7})(\d{1,10})["'][^>]*(?<!/)>""")
_SHARED = re.compile(rb"""\st=["']s["'][^>]*>\s*<(?:\w+:)?v>\s*(\d{1,10})""")
_STRING_START = re.compile(rb"<(?:\w+:)?si[\s/>]")
_NOT_COMPUTED = re.compile(rb"</(?:\w+:)?f>(?:<v ?/>|<v></v>)?</(?:\w+:)?c>")
_HIDDEN_ROW = re.compile(rb"""<(?:\w+:)?row\s[^>]*hidden=["'](?:1|true)""")
_WORKBOOKS = {"xl/workbook.xml", "xl/workbook.bin", "content.xml"}
_DAMAGE = (
    *(CalamineError, zipfile.BadZipFile, zlib.error, ElementTree.ParseError),
    *(EOFError, RuntimeError, KeyError),
)


def read_spreadsheet(file: BinaryIO, source: Source) -> Table:
    packed = file.seek(0, os.SEEK_END)
    try:
        with zipfile.ZipFile(file) as archive:
            _check_archive(archive, packed, source)
            file.seek(0)
            with CalamineWorkbook.from_filelike(file) as workbook:
                names = _candidates(workbook, source)
                parts = _parts(archive, names)
                _check_sheets(archive, [*parts.values()], packed, source)
                # The reader knows no merged cells in LibreOffice's own format.
                merges = "content.xml" not in archive.namelist()
                sheets = (workbook.get_sheet_by_name(n, load_merged_cells=merges) for n in names)
                sheet = _longest(sheets, len(names), source)
                cells = _cells(sheet, source)
                _fill_merged(cells, sheet.merged_cell_ranges if merges else [])
            if sheet.name in parts:
                _warn_of_unseen(archive.read(parts[sheet.name]), source)
    except _DAMAGE as error:
        raise InputError(
            f"{source.name} cannot be read as an xlsx workbook ({error}): save it as CSV"
        ) from None
    rows = [*enumerate(cells, 1)]
    layout = Layout(rows, source, "row", ",")

    def batches() -> Iterator[Batch]:
        regular = layout.regular(rows[layout.start :])
        records = ((n, dict(zip(layout.columns, row, strict=True))) for n, row in regular)
        yield from in_batches(source.name, "row", records)
        layout.oddities.warn()

    return Table(source, batches(), layout.columns, layout.header is not None)


def _check_archive(archive: zipfile.ZipFile, packed: int, source: Source) -> None:
    names = archive.namelist()
    if "word/document.xml" in names:
        raise InputError(f"{source.name} is a Word document: save its table as xlsx or CSV")
    if not _WORKBOOKS & set(names):
        listed = ", ".join(f"{name!r:.60}" for name in names[:3]) + ", ..." * (len(names) > 3)
        raise InputError(f"{source.name} is a zip archive that holds {listed}: unzip it")
    source.check_expansion(packed, sum(info.file_size for info in archive.infolist()))
    if archive.testzip():  # Also if the sizes above were a lie.
        raise zipfile.BadZipFile("a checksum is wrong")


def _candidates(workbook: CalamineWorkbook, source: Source) -> list[str]:
    names = workbook.sheet_names
    if source.sheet is not None and source.sheet not in names:
        raise InputError(
            f"{source.name} has no sheet {source.sheet!r}; it has {', '.join(map(repr, names))}"
        )
    if source.sheet is not None:
        return [source.sheet]
    sheets = [sheet for sheet in workbook.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    if hidden := [repr(s.name) for s in sheets if s.visible != SheetVisibleEnum.Visible]:
        notice(
            f"Leaving out the hidden {', '.join(hidden)} of {source.name}; --sheet overrides this"
        )
    return [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]


def _parts(archive: zipfile.ZipFile, sheets: list[str]) -> dict[str, str]:
    """Where each sheet's XML is in the archive."""
    if "xl/workbook.xml" not in archive.namelist():
        return {}
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    targets = {link.get("Id"): link.get("Target", "").lstrip("/") for link in links}
    return {
        sheet.attrib["name"]: "xl/" + targets[link].removeprefix("xl/")
        for sheet in ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet")
        for key, link in sheet.items()
        if key.endswith("}id") and sheet.get("name") in sheets
    }


def _check_sheets(archive: zipfile.ZipFile, parts: list[str], packed: int, source: Source) -> None:
    shared = (name for name in archive.namelist() if name.lower().endswith("sharedstrings.xml"))
    lengths = [len(item) for name in shared for item in _STRING_START.split(archive.read(name))[1:]]
    unpacked = 0
    for content in map(archive.read, parts):
        unpacked += sum(
            lengths[at] for at in map(int, _SHARED.findall(content)) if at < len(lengths)
        )
        source.check_expansion(packed, unpacked)
        if not (cells := _CELL_NAME.findall(content)):
            continue
        letters = max((column for column, _ in cells), key=lambda c: (len(c), c))
        columns = sum((letter - 64) * 26**at for at, letter in enumerate(letters[::-1]))
        rows = max(int(row) for _, row in cells)
        most = min(_MOST_CELLS, max(_FREE_CELLS, _MOST_SPARSENESS * len(cells)))
        if columns * rows > most:
            raise InputError(
                f"{source.name} has a sheet that spans over {most:,} cells, to "
                f"{letters.decode()}{rows}: clear stray cells far from the table, or save it as CSV"
            )


def _longest(sheets: Iterator[CalamineSheet], count: int, source: Source) -> CalamineSheet:
    longest = max(sheets, key=lambda sheet: sheet.height, default=None)
    if longest is None or not longest.height:
        raise InputError(f"{source.name} is empty: it has no rows")
    if count > 1:
        notice(
            f"Reading {longest.name!r}, the longest of {count} sheets in {source.name}; "
            "--sheet overrides this"
        )
    return longest


def _cells(sheet: CalamineSheet, source: Source) -> list[list[Any]]:
    rows: list[list[Any]] = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    count, first = 0, ""
    for number, row in enumerate(rows, 1):
        for column, cell in enumerate(row):
            if isinstance(cell, CellError):
                count, first = count + 1, first or f"{cell.value} in {_letters(column)}{number}"
                row[column] = ""
            elif isinstance(cell, float) and cell.is_integer():
                row[column] = int(cell)  # Spreadsheets keep every number as a float.
    if count:
        warn(
            f"{source.name}: {count:,} cells hold an error, and were read as empty. "
            f"The first is {first}"
        )
    return rows


def _letters(column: int) -> str:
    before, last = divmod(column, 26)
    return (_letters(before - 1) if before else "") + chr(ord("A") + last)


def _fill_merged(rows: list[list[Any]], ranges: list[Any]) -> None:
    """A cell that is merged downwards belongs to each row that has something of its own."""
    for (top, left), (bottom, _) in ranges:
        for row in rows[top + 1 : bottom + 1]:
            if left < len(row) and any(cell != "" for cell in row):
                row[left] = rows[top][left]


def _warn_of_unseen(content: bytes, source: Source) -> None:
    if formulas := list(_NOT_COMPUTED.finditer(content)):
        names = _CELL_NAME.findall(content, max(0, formulas[0].start() - 10_000), formulas[0].end())
        cell = b"".join(names[-1]).decode() if names else "a cell"
        warn(
            f"{source.name}: {len(formulas):,} formulas have no value, and were read as empty. "
            f"The first is in {cell}: open the file in a spreadsheet and save it"
        )
    if hidden := len(_HIDDEN_ROW.findall(content)):
        warn(f"{source.name}: {hidden:,} hidden rows were read too; delete them to leave them out")
