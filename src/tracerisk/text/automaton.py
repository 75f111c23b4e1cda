"""Find every name of a gazetteer in many texts at once.

The automaton is a trie over words whose states are hashes. Unlike a library's Aho-Corasick automaton it is plain
arrays, so half a million names load from the cache in a moment.
"""

import numpy as np
import polars as pl

from tracerisk.compute.index import hash_table, slot_of
from tracerisk.compute.kernels import Array, in_chunks, kernel
from tracerisk.text.spelling import ACCENT, GAP, JOINER, LOWER, UPPER, Texts, alphabet, extended, word_at

FIELDS = (
    "post", "start", "stop", "name", "words", "letters", "capitals", "title_words", "in_tag", "whole_tag",
    "word_before", "word_after", "capital_before", "capital_after", "mark_before", "opens", "capital_share",
)  # fmt: skip
POST, START, STOP, NAME, WORDS, LETTERS, CAPITALS, TITLE_WORDS, IN_TAG, WHOLE_TAG = range(10)
WORD_BEFORE, WORD_AFTER, CAPITAL_BEFORE, CAPITAL_AFTER, MARK_BEFORE, OPENS, CAPITAL_SHARE = range(10, len(FIELDS))
LONGEST_GAP = 2
"""Between two words of a name, as in "St. Louis"."""
NO_WORD, UNLISTED_WORD = -2, -1
"""Beside a match: punctuation or nothing, and a word that is no cue."""


class Automaton:
    def __init__(self, final: Array, passing: Array, cues: Array) -> None:
        """`final` are the names' states, `passing` those on the way, and `cues` the states of words worth noting."""
        self.tables = tuple((states, hash_table(states)) for states in (final, passing, cues))

    def matches(self, texts: pl.Series) -> pl.DataFrame:
        """One row per occurrence, overlapping ones too, with what surrounds it."""
        posts = Texts.of(texts)
        found = in_chunks(_scan, len(texts), posts.offsets, posts.codes, *alphabet(), *self.tables, least=5_000)
        return pl.DataFrame(np.concatenate(found), FIELDS, orient="row")


StateTable = tuple[Array, Array]


@kernel
def _words(codes: Array, kind: Array, first: int, last: int, words: Array) -> int:
    """Fill in each word's start, stop and hashtag (0 for none). Links and account names are skipped."""
    count = 0
    at = first
    tag = 0
    while at < last:
        code = codes[at]
        if code == ord("@") or (code == ord("/") and at + 1 < last and codes[at + 1] == ord("/")):
            at += 1
            while at < last and (
                codes[at] > 32
                if code == ord("/")
                else codes[at] < 128 and (kind[codes[at]] not in (GAP, JOINER) or codes[at] == ord("_"))
            ):
                at += 1
        elif kind[code] in (GAP, JOINER, ACCENT):
            tag = at + 1 if code in (ord("#"), 0xFF03) else tag if code == ord("_") else 0
            at += 1
        else:
            words[count, 0], words[count, 2] = at, tag
            at = word_at(codes, kind, at, last, tag > 0)
            words[count, 1] = at
            count = count + 1
    return count


@kernel
def _joined(codes: Array, kind: Array, words: Array, w: int) -> bool:
    """Whether word `w` could continue a name from the word before."""
    for at in range(words[w - 1, 1], words[w, 0]):
        if kind[codes[at]] != JOINER:
            return False
    return bool(words[w, 0] - words[w - 1, 1] <= LONGEST_GAP + 1)


@kernel
def _scan(
    start: int,
    stop: int,
    offsets: Array,
    codes: Array,
    plain: Array,
    kind: Array,
    final: StateTable,
    passing: StateTable,
    cues: StateTable,
) -> Array:
    rows = np.empty((64, len(FIELDS)), np.int32)
    found = 0
    zero = np.uint64(0)
    for post in range(start, stop):
        words = np.empty((offsets[post + 1] - offsets[post], 3), np.int64)
        count = _words(codes, kind, offsets[post], offsets[post + 1], words)
        capitalised = 0
        for w in range(count):
            capitalised += kind[codes[words[w, 0]]] == UPPER
        for first in range(count):
            state = zero
            letters = 0
            capitals = 0
            titles = 0
            tag = words[first, 2]
            for last in range(first, count):
                if last > first and not _joined(codes, kind, words, last):
                    break
                state = extended(state, codes, plain, kind, words[last, 0], words[last, 1])
                titles += kind[codes[words[last, 0]]] != LOWER
                for at in range(words[last, 0], words[last, 1]):
                    letters = letters + 1
                    capitals = capitals + (kind[codes[at]] == UPPER)
                name = slot_of(state, final[0], final[1])
                if name >= 0:
                    if found == len(rows):
                        rows = np.concatenate((rows, rows))
                    row = rows[found]
                    found = found + 1
                    row[POST] = post
                    row[START] = words[first, 0] - offsets[post]
                    row[STOP] = words[last, 1] - offsets[post]
                    row[NAME] = name
                    row[WORDS] = last - first + 1
                    row[LETTERS] = letters
                    row[CAPITALS] = capitals
                    row[TITLE_WORDS] = titles
                    row[IN_TAG] = tag > 0
                    row[WHOLE_TAG] = tag == words[first, 0] and (last + 1 == count or words[last + 1, 2] != tag)
                    for side in range(2):
                        w = last + 1 if side else first - 1
                        row[WORD_BEFORE + side] = NO_WORD
                        row[CAPITAL_BEFORE + side] = 0
                        if 0 <= w < count:
                            gap = words[w, 0] - words[last, 1] if side else words[first, 0] - words[w, 1]
                            between = codes[words[last, 1] if side else words[w, 1]]
                            if gap == 0 or (between == ord(" ") and gap <= 1 + (words[w + 1 - side, 2] > 0)):
                                row[WORD_BEFORE + side] = slot_of(
                                    extended(zero, codes, plain, kind, words[w, 0], words[w, 1]), cues[0], cues[1]
                                )
                                row[CAPITAL_BEFORE + side] = (
                                    kind[codes[words[w, 0]]] == UPPER and gap <= 1 and not words[w, 2]
                                )
                    at = words[first, 0] - 1
                    while at >= offsets[post] and codes[at] in (ord(" "), ord("#")):
                        at -= 1
                    row[MARK_BEFORE] = codes[at] if at >= offsets[post] else ord(".")
                    row[OPENS] = row[MARK_BEFORE] in (ord("."), ord(":"), ord("!"), ord("?"), ord('"'), 10)
                    row[CAPITAL_SHARE] = 100 * capitalised // count
                if slot_of(state, passing[0], passing[1]) < 0:
                    break
    return rows[:found]
