"""Run a reader over a batch of texts, on several threads."""

import numpy as np

from larm.readers.loop import CURSOR, Job, Readings, Rule, Trace
from larm.readers.protocol import Reader
from larm.threads import map_in_threads
from larm.words.characters import characters
from larm.words.texts import Texts

_NO_TRACE = Trace(np.empty(0, np.float32), np.empty(0, np.int32), np.empty(0, np.int64))
_LANES = 8
_UNITS_PER_PIECE = 1 << 21  # Worth a thread's start, yet short enough to interrupt.


def read(
    reader: Reader, texts: Texts, rule: Rule, threads: int, trace: Trace | None = None
) -> Readings:
    rows, recorded = len(texts), trace or _NO_TRACE
    readings = Readings(
        choices=np.empty(rows, np.int64),
        scores=np.empty((rows, len(rule.thresholds)), np.float32),
        evidence=np.empty(rows, np.float32),
        words_read=np.empty(rows, np.int64),
        chars_read=np.empty(rows, np.int64),
        reasons=np.empty(rows, np.uint8),
    )

    def read_piece(piece: slice) -> None:
        out = Readings._make(column[piece] for column in readings)
        piece_trace = recorded._replace(starts=recorded.starts[piece])
        spans = texts.spans[piece]
        lanes, words = min(_LANES, len(spans)), np.empty(reader.stride, np.uint64)
        cursors, counts = np.zeros(lanes, CURSOR), np.empty(lanes, np.int64)
        reader.read(
            reader.new_state(lanes, int(texts.lengths[piece].max())),
            Job(characters(), spans, rule, out, piece_trace, cursors, counts, words, is_final=True),
        )

    for _ in map_in_threads(read_piece, _pieces(texts), threads):
        pass
    return readings


def _pieces(texts: Texts) -> list[slice]:
    count = 1 + int(texts.lengths.sum()) // _UNITS_PER_PIECE
    size = max(1, -(-len(texts) // count))
    return [slice(start, start + size) for start in range(0, len(texts), size)]
