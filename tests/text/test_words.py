import ctypes
import mmap
import sys
import unicodedata

import numpy as np
import pyarrow as pa
import pytest
from helpers import words
from hypothesis import given
from hypothesis import strategies as st

from larm.native.compiler import kernel
from larm.text.hashing import assign_slots
from larm.text.spans import Span, code_points_before, utf8_sizes
from larm.text.texts import Texts, as_texts
from larm.text.tokenizer import count_words, tokenize, word_ends

MARKED = "aeEιßкが한क़ ≠é\u0301\u0316\u0323\u0302\u093f\u3099\u200d."


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Don't stop, R2D2!", ["don", "'", "t", "stop", ",", "r2d2", "!"]),
        (" \t\r\n\x00\u00a0\u2028\u200b", []),
        ("नमस्ते दुनिया", ["नमस्ते", "दुनिया"]),
        ("我爱iPhone15。", ["我", "爱", "iphone15", "。"]),
        ("がんばるゾ", ["が", "ん", "ば", "る", "ゾ"]),
        ("ที่นี่ดี", ["ที่", "นี่", "ดี"]),
        ("안녕 하세요", ["안녕", "하세요"]),
        ("ok👍🏽❤️", ["ok", "👍", "🏽", "❤"]),
        ("a\ud800b\udfff", ["a", "\ufffd", "b", "\ufffd"]),
        ("co\u00adoperate", ["cooperate"]),
    ],
)
def test_splits_into_words(text, expected):
    assert all(len(words(word)) == 1 for word in expected)
    assert words(text) == words(" ".join(expected))


@pytest.mark.parametrize(
    "spellings",
    [
        ("STRASSE", "Straße", "STRAẞE"),
        ("ΟΔΟΣ", "οδος", "οδοσ"),
        ("ﬁle", "ＦＩＬＥ", "𝐟𝐢𝐥𝐞", "file"),
        ("ｶﾞ", "ガ"),
        ("it’s", "it's"),
        ("😀", "\ud83d\ude00"),
    ],
)
def test_spellings_of_a_word_are_one_word(spellings):
    assert len({tuple(words(spelling)) for spelling in spellings}) == 1


def test_marks_tell_words_apart():
    distinct = ["resume", "résume", "resumé", "resumè", "कि", "की", "क", "ab", "ba"]
    assert len({words(word)[0] for word in distinct}) == len(distinct)


@pytest.mark.parametrize(
    "change",
    [str.casefold, *(lambda t, f=form: unicodedata.normalize(f, t) for form in ("NFC", "NFD"))],
)
def test_every_character_is_alike_in_any_case_and_normal_form(change):
    characters = map(chr, range(sys.maxunicode + 1))
    texts = [f"x{c}y {c}" for c in characters if change(c) != c]
    given, changed = tokenize(as_texts(texts)), tokenize(as_texts([change(t) for t in texts]))
    assert np.array_equal(given.starts, changed.starts)
    assert np.array_equal(given.words, changed.words)


@given(st.text(MARKED.replace("\u200d", "")))
def test_marks_may_come_in_any_canonical_order(text):
    assert words(text) == words(unicodedata.normalize("NFC", text))
    assert words(text) == words(unicodedata.normalize("NFD", text))


@given(st.lists(st.text() | st.text(MARKED), min_size=1))
def test_utf8_gives_the_same_words_as_strings(texts):
    from_strings, from_arrow = tokenize(as_texts(texts)), tokenize(as_texts(pa.array(texts)))
    assert all(map(np.array_equal, from_strings, from_arrow))


@given(st.binary())
def test_broken_utf8_is_harmless(content):
    unchecked = pa.array([content, b" tail"], pa.binary()).view(pa.string())
    first, second = count_words(as_texts(unchecked))
    assert first <= len(content)
    assert second == 1


def test_a_word_of_any_length_is_one_word():
    assert len(words("x" * 1_000_000)) == 1


def test_hashes_are_pinned_because_model_files_hold_them():
    base = 0x9E3779B97F4A7C15
    assert words("Ab 中") == [(ord("a") * base + ord("b")) % 2**64, ord("中")]


@pytest.mark.parametrize("count", [0, 1, 2, 1000, 50_000])
def test_each_key_gets_a_slot_of_its_own(count):
    keys = np.random.default_rng(count).integers(2**64, size=count, dtype=np.uint64)
    _, slots, size = assign_slots(keys)
    assert len(set(slots)) == count
    assert size <= 1.04 * count + 8
    assert all(slots < size)


@given(st.lists(st.text("aZ9 .\x7f@[`{/:", max_size=150) | st.text(MARKED + "😀", max_size=2)))
def test_blocks_of_ascii_give_the_same_words_as_single_characters(parts):
    text = "".join(parts)
    wide = text.translate({code: code + 0xFEE0 for code in range(0x21, 0x7F)} | {0x20: 0x3000})
    assert words(text) == words(wide)
    assert word_ends(text) == word_ends(wide)


def test_a_text_that_ends_where_memory_does_is_not_read_past():
    area = mmap.mmap(-1, 2 * mmap.PAGESIZE)
    area[: mmap.PAGESIZE] = b"ab c" * (mmap.PAGESIZE // 4)
    end = np.frombuffer(area, np.uint8).ctypes.data + mmap.PAGESIZE
    assert ctypes.CDLL(None).mprotect(ctypes.c_void_p(end), mmap.PAGESIZE, 0) == 0
    spans = np.array([(end - 4 * n, 4 * n, 1) for n in range(1, 40)])
    assert count_words(Texts(spans, area)).tolist() == list(range(2, 41))


@given(st.lists(st.text(st.sampled_from("a é€😀"), max_size=40), min_size=1))
def test_bytes_and_characters_are_counted_at_any_length(texts):
    strings, packed = as_texts(texts), as_texts(pa.array(texts))
    assert utf8_sizes(strings.spans).tolist() == [len(text.encode()) for text in texts]
    assert [*map(count_characters, packed.spans)] == [*map(len, texts)]


@kernel
def count_characters(span):
    return code_points_before(Span(span[0], span[1], span[2]), span[1])
