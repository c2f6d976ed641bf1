"""Run a reader over a batch of texts, on several threads."""

import numpy as np

from larm.base.arrays import Floats
from larm.base.threads import map_in_threads
from larm.readers.loop import NO_TRACE, Readings, Rule, Trace, new_job, new_readings, new_rule
from larm.readers.protocol import Reader
from larm.words.texts import Texts

_LANES = 8
# In units of text. A piece is worth a thread's start, yet short enough to interrupt.
_SMALLEST_PIECE, _LARGEST_PIECE = 1 << 17, 1 << 20


def read(
    reader: Reader, texts: Texts, rule: Rule, threads: int, trace: Trace = NO_TRACE
) -> Readings:
    readings = new_readings(len(texts), len(rule.thresholds))

    def read_piece(piece: slice) -> None:
        out, spans = Readings._make(column[piece] for column in readings), texts.spans[piece]
        lanes, piece_trace = min(_LANES, len(spans)), trace._replace(starts=trace.starts[piece])
        job = new_job(spans, rule, out, piece_trace, lanes, reader.stride)
        reader.loop(reader.weights, reader.new_state(lanes), job)

    for _ in map_in_threads(read_piece, _pieces(texts, threads), threads):
        pass
    return readings


def whole_text_scores(reader: Reader, texts: Texts, classes: int, threads: int) -> Floats:
    return read(reader, texts, new_rule(np.full(classes, 1 / classes)), threads).scores


def _pieces(texts: Texts, threads: int) -> list[slice]:
    units = int(texts.lengths.sum())
    rounds = 1 + units // (threads * _LARGEST_PIECE)
    count = min(1 + units // _SMALLEST_PIECE, threads * rounds)
    size = max(1, -(-len(texts) // count))
    return [slice(start, start + size) for start in range(0, len(texts), size)]
