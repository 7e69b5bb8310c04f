"""The fast count of a text's terms agrees with a slow and obvious one."""

import re
from collections import Counter
from itertools import pairwise

import numpy as np

from fastnet.tables.terms import count_terms


def slow_terms(text):
    text = f" {' '.join(text.lower().split())} "
    words = re.findall(r"[a-z0-9\u00e9]+|\S", text)
    trigrams = [text[at : at + 3] for at in range(len(text) - 2) if text[at + 1] != " "]
    return Counter([*((word,) for word in words), *pairwise(words), *trigrams])


def test_texts_share_a_bucket_where_they_share_a_term(rng):
    pieces = [
        "the",
        "The",
        "cat",
        "act",
        "caf\u00e9",
        "!",
        ",",
        "42",
        "\u732b",
        "\U0001f408",
        " ",
        "\n",
    ]
    texts = ["", *("".join(rng.choice(pieces + [" "] * 5, 25)) for _ in range(30))]
    (terms,) = count_terms(texts)
    fast = [
        Counter(dict(zip(terms.buckets[a:b].tolist(), terms.counts[a:b].tolist(), strict=True)))
        for a, b in pairwise(terms.starts)
    ]

    def overlaps(bags):
        return [[(first & second).total() for first in bags] for second in bags]

    assert overlaps(fast) == overlaps(list(map(slow_terms, texts)))


def test_a_texts_terms_do_not_depend_on_its_chunk():
    texts = [f"word{n} " * 500 for n in range(30)]
    chunks = list(count_terms(texts))
    alone = [next(count_terms([text])).buckets for text in texts]
    assert len(chunks) > 1
    np.testing.assert_array_equal(np.hstack([chunk.buckets for chunk in chunks]), np.hstack(alone))
