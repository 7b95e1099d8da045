"""BM25 over numbered documents, which are only ever added."""

import math
from array import array
from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from lorebus.meaning.words import Word

SATURATION = 1.2
LENGTH_WEIGHT = 0.75

Scores = NDArray[np.float32]
Mask = NDArray[np.bool_]


class KeywordIndex:
    def __init__(self) -> None:
        self._documents: defaultdict[str, array[int]] = defaultdict(lambda: array("i"))
        self._counts: defaultdict[str, array[float]] = defaultdict(lambda: array("f"))
        self._lengths = array("f")
        self._total_length = 0

    def add(self, terms: Sequence[str]) -> None:
        for term, count in Counter(terms).items():
            self._documents[term].append(len(self._lengths))
            self._counts[term].append(count)
        self._lengths.append(len(terms))
        self._total_length += len(terms)

    def match(self, words: Sequence[Word], live: Mask) -> tuple[Scores, Scores]:
        """Each document's score, and the share of the words that it holds."""
        scores, held = np.zeros(len(live), np.float32), np.zeros(len(live), np.float32)
        for term in {term for word in words for term in (word.whole, *word.parts)}:
            self._score(term, live, scores)
        for word in words:
            held[self._holding(word)] += 1
        return scores, held / np.float32(max(len(words), 1))

    def _holding(self, word: Word) -> NDArray[np.intc]:
        whole = self._postings(word.whole)
        if not word.parts:
            return whole
        parts = self._postings(word.parts[0])
        for part in word.parts[1:]:
            parts = np.intersect1d(parts, self._postings(part), assume_unique=True)
        return np.concatenate((whole, parts))

    def _postings(self, term: str) -> NDArray[np.intc]:
        return np.array(self._documents.get(term, ()), np.intc)

    def _score(self, term: str, live: Mask, scores: Scores) -> None:
        documents = self._postings(term)
        holders = np.count_nonzero(live[documents])
        if not holders:
            return
        rarity = math.log(1 + (np.count_nonzero(live) - holders + 0.5) / (holders + 0.5))
        counts = np.array(self._counts[term], np.float32)
        lengths = np.frombuffer(self._lengths, np.float32)[documents]
        relative = lengths * (len(self._lengths) / self._total_length)
        damping = SATURATION * (1 - LENGTH_WEIGHT + LENGTH_WEIGHT * relative)
        scores[documents] += rarity * counts * (SATURATION + 1) / (counts + damping)
