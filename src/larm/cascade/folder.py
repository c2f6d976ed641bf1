"""A cascade's state on disk. Each block of texts is one transaction, so a kill loses no count."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from larm.cascade.ledger import Ledger
from larm.errors import InputError, ModelFileError
from larm.files import atomic_write
from larm.labels import Label

FORMAT = 1
SETTINGS, DATABASE, ANSWERS, MODEL = "cascade.json", "texts.sqlite", "answers.jsonl", "model.larm"
_TABLES = (
    "state (teacher TEXT PRIMARY KEY, fields TEXT)",
    "models (teacher TEXT PRIMARY KEY, model BLOB)",
    "texts (teacher TEXT, key TEXT, times INT, run INT, times_in_run INT, is_asked INT, label INT, "
    "confidence REAL, words_read INT, chars_read INT, PRIMARY KEY (teacher, key)) WITHOUT ROWID",
    "asked (teacher TEXT, text BLOB, label INT, is_random INT)",
)


@dataclass
class State:
    """Its fields' names are keys in the folder."""

    runs: int = 0
    texts: int = 0
    own_answers: int = 0
    taught: int = 0  # distinct texts with an answer of the teacher's
    learnt: int = 0  # how many those were at the last training
    forgone: float = 0.0  # credit that will not be spent
    risks: list[float] = field(default_factory=list)  # of recent texts
    seen_errors: float = 0.0  # in recent checks
    expected_errors: float = 0.0  # there, by the risks
    ledger: Ledger = field(default_factory=Ledger)


@dataclass
class Record:
    """What is known of a distinct text, in the order of the table's columns."""

    times: int = 0  # that it has counted towards the promise
    run: int = 0  # the last in which it came
    times_in_run: int = 0
    is_asked: bool = False
    label: int | None = None  # a position among the sorted classes; None if the teacher failed
    confidence: float = 0.0
    words_read: int = 0
    chars_read: int = 0

    @property
    def has_failed(self) -> bool:
        return bool(self.is_asked) and self.label is None


def open_folder(path: Path, classes: list[Label]) -> None:
    """Make the folder, or check that it is one of these classes."""
    settings = path / SETTINGS
    if not settings.exists():
        if path.exists() and (not path.is_dir() or any(path.glob("[!.]*"))):
            raise InputError(f"{path} is no cascade's folder, and is not empty: name a new folder")
        path.mkdir(parents=True, exist_ok=True)
        with atomic_write(settings) as file:
            file.write(json.dumps({"format": FORMAT, "classes": classes}).encode())
    try:
        stored = json.loads(settings.read_bytes())
        is_newer, own = stored["format"] > FORMAT, stored.get("classes")
    except (ValueError, KeyError, TypeError):
        raise ModelFileError(f"{settings} is damaged: restore it, or name a new folder") from None
    if is_newer:
        raise ModelFileError(f"{path} is from a newer version of larm: upgrade larm")
    if own != classes:
        raise InputError(
            f"the cascade in {path} has the classes {own!r:.200}, not {classes!r:.200}: give "
            "those, or name a new folder"
        )


class Transaction:
    """One teacher's part of the database."""

    def __init__(self, connection: sqlite3.Connection, teacher: str) -> None:
        self._run, self._teacher = connection.execute, teacher
        for table in _TABLES:
            self._run(f"CREATE TABLE IF NOT EXISTS {table}")
        row = self._run("SELECT fields FROM state WHERE teacher = ?", [teacher]).fetchone()
        fields = json.loads(row[0]) if row else {"ledger": {}}
        self.state = State(**fields | {"ledger": Ledger(**fields["ledger"])})

    def record(self, key: str) -> Record:
        query = "SELECT * FROM texts WHERE teacher = ? AND key = ?"
        row = self._run(query, [self._teacher, key]).fetchone()
        return Record(*row[2:]) if row else Record()

    def save_record(self, key: str, record: Record) -> None:
        self._insert("texts", key, *vars(record).values())

    def save_asked(self, text: str, label: int, is_random: bool) -> None:
        self._insert("asked", text.encode(errors="surrogatepass"), label, is_random)

    def asked(self, most: int) -> list[tuple[str, int, bool]]:
        """The latest first."""
        query = "SELECT * FROM asked WHERE teacher = ? ORDER BY rowid DESC LIMIT ?"
        rows = self._run(query, [self._teacher, most])
        return [(text.decode(errors="surrogatepass"), *rest) for _, text, *rest in rows]

    def model(self) -> bytes | None:
        row = self._run("SELECT model FROM models WHERE teacher = ?", [self._teacher]).fetchone()
        return row[0] if row else None

    def save_model(self, content: bytes) -> None:
        self._insert("models", content)

    def save_state(self) -> None:
        self._insert("state", json.dumps(self.state, default=vars))

    def _insert(self, table: str, *values: object) -> None:
        self._run(f"REPLACE INTO {table} VALUES (?{', ?' * len(values)})", [self._teacher, *values])


@contextmanager
def transaction(folder: Path, teacher: str, writes: bool = True) -> Iterator[Transaction]:
    """A writer locks the folder against other writers, and changes nothing if it fails."""
    path = folder / DATABASE
    try:
        with closing(sqlite3.connect(path, isolation_level=None)) as connection:
            connection.execute("BEGIN IMMEDIATE" if writes else "BEGIN")
            yield (own := Transaction(connection, teacher))
            if writes:
                own.save_state()
                connection.commit()
    except sqlite3.DatabaseError as error:
        if error.sqlite_errorcode == sqlite3.SQLITE_BUSY:
            raise InputError(f"another cascade is at work in {folder}: wait for it") from None
        if error.sqlite_errorcode in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
            raise ModelFileError(
                f"{path} is damaged: restore it, or delete it to start again. No answer in "
                f"{ANSWERS} is then paid for twice"
            ) from None
        raise OSError(f"{path}: {error}") from None
