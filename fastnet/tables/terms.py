"""Cut free text into *terms*, and count them.

A term is a word, a pair of neighbouring words, or a *trigram*: three characters in a row. Trigrams
tie together the forms of one word, and its misspellings. A sign such as "!" counts as a word, and
so does each character of a script that is written without spaces.

A term is known only by a hash of its spelling, its *bucket*, so no text needs to be kept.
"""

import hashlib
import re
import unicodedata
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastnet.base.hashing import GOLDEN_RATIO, Hashes, scramble
from fastnet.base.types import Flags, Indices
from fastnet.tables.spelling import likeness

BUCKET_BITS = 22
BUCKETS = 2**BUCKET_BITS  # The lower half are for words and pairs, and the upper half for trigrams.
CHUNK_CHARACTERS = 2**15  # About this much text is cut at a time, so that the work stays in cache.
# Thai, Lao, Tibetan, Myanmar, Khmer, Japanese kana and Chinese characters.
UNSPACED = "\u0e00-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"
LAST_CODE = 0xFFFF  # Later characters, such as emoji, are all taken as signs.
LONGEST_PHRASE = 7  # A text of more words is a sentence.
SPACE = ord(" ")
_WORD = re.compile(rf"[{UNSPACED}]{{1,2}}|[^\s{UNSPACED}]+")


class Terms(NamedTuple):
    """The terms of several texts, in the layout of compressed sparse rows."""

    starts: Indices  # where each text's entries start, and lastly their total number
    buckets: NDArray[np.int32]
    counts: NDArray[np.uint8]  # how often each entry's term occurs in its text, up to 255


def count_words(text: str) -> int:
    """Count the words between spaces. In a script without spaces, a word has about 2 characters."""
    return len(_WORD.findall(text))


def digest(text: str) -> str:
    """Return a name for a text that does not give the text away. It is "" for a missing one."""
    encoded = likeness(text).encode(errors="surrogatepass")
    return text and f"#{hashlib.blake2b(encoded, digest_size=8).hexdigest()}"


@cache
def _joins_neighbours() -> Flags:
    """For each character code, tell whether it is a letter, digit or accent within a word."""
    characters = re.sub(f"[{UNSPACED}]", " ", "".join(map(chr, range(LAST_CODE + 1))))
    return np.array([unicodedata.category(character)[0] in "LMN" for character in characters])


def _hash_words(codes: Hashes) -> tuple[Hashes, Indices]:
    """Return each word's hash and the position of its first character."""
    joins = _joins_neighbours()[np.minimum(codes, LAST_CODE)]
    is_first = np.ones(len(codes), bool)
    is_first[1:] = ~(joins[1:] & joins[:-1])
    firsts = np.flatnonzero(is_first)
    places = np.arange(len(codes)) - firsts[np.cumsum(is_first) - 1]
    hashes = np.add.reduceat(scramble(codes + places.view(np.uint64) * GOLDEN_RATIO), firsts)
    is_word = codes[firsts] != SPACE
    return hashes[is_word], firsts[is_word]


def _count_chunk(texts: Sequence[str]) -> Terms:
    # A space at each end gives the first and last words the trigrams that they have elsewhere.
    texts = [f" {' '.join(unicodedata.normalize('NFKC', t).casefold().split())} " for t in texts]
    encoded = "".join(texts).encode("utf-32-le", "surrogatepass")
    codes = np.frombuffer(encoded, "<u4").astype(np.uint64)
    owners = np.arange(len(texts), dtype=np.uint64).repeat(list(map(len, texts)))

    words, firsts = _hash_words(codes)
    word_owners = owners[firsts]
    is_pair = word_owners[1:] == word_owners[:-1]
    pairs = (words[:-1] * GOLDEN_RATIO + words[1:])[is_pair]
    is_trigram = codes[1:-1] != SPACE  # A trigram does not reach from one word into the next.
    trigrams = (codes[:-2] << 42 | codes[1:-1] << 21 | codes[2:])[is_trigram]

    buckets = scramble(np.concatenate([words, pairs, trigrams])) >> (65 - BUCKET_BITS)
    buckets[len(words) + len(pairs) :] += BUCKETS // 2
    owners = np.concatenate([word_owners, word_owners[1:][is_pair], owners[1:-1][is_trigram]])
    keys, counts = np.unique(owners << BUCKET_BITS | buckets, return_counts=True)
    starts = np.searchsorted(keys, np.arange(len(texts) + 1, dtype=np.uint64) << BUCKET_BITS)
    return Terms(starts, (keys % BUCKETS).astype(np.int32), counts.clip(max=255).astype(np.uint8))


def count_terms(texts: Sequence[str]) -> Iterator[Terms]:
    """Yield the terms of the texts, for some consecutive texts at a time."""
    chunk_of_text = np.cumsum([len(text) + 2 for text in texts]) // CHUNK_CHARACTERS
    cuts = np.flatnonzero(np.diff(chunk_of_text)) + 1
    for first, stop in pairwise([0, *cuts.tolist(), len(texts)]):
        yield _count_chunk(texts[first:stop])
