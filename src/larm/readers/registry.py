"""The readers by name."""

from typing import NamedTuple

from larm.base.errors import InputError
from larm.readers.evidence.reader import EvidenceReader
from larm.readers.evidence.settings import Evidence
from larm.readers.lstm.reader import LstmReader
from larm.readers.lstm.settings import LSTM
from larm.readers.protocol import Reader, ReaderSettings
from larm.readers.watch.reader import WatchReader
from larm.readers.watch.settings import Watch


class Registration(NamedTuple):
    settings: type[ReaderSettings]
    reader: type[Reader]


READERS = {
    EvidenceReader.name: Registration(Evidence, EvidenceReader),
    LstmReader.name: Registration(LSTM, LstmReader),
    WatchReader.name: Registration(Watch, WatchReader),
}


def settings_for(reader: str | ReaderSettings) -> ReaderSettings:
    if isinstance(reader, ReaderSettings):
        return reader
    if not isinstance(reader, str) or reader not in READERS:
        raise InputError(
            f"reader must be {' or '.join(map(repr, READERS))}, or settings such as "
            f"larm.Evidence(), not {reader!r}"
        )
    return READERS[reader].settings()
