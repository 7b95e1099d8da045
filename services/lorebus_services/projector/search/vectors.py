"""Cosines between a query and numbered documents, each of which has one vector or several."""

from array import array

import numpy as np

from lorebus_services.projector.model.embedding import Vectors

GROWTH = 1.5


class _Rows:
    def __init__(self, dimensions: int) -> None:
        self.used = 0
        self._rows = np.zeros((64, dimensions), np.float32)

    def set(self, row: int, vector: Vectors) -> None:
        if row >= len(self._rows):
            grown = np.zeros((int(GROWTH * row), self._rows.shape[1]), np.float32)
            grown[: self.used] = self._rows[: self.used]
            self._rows = grown
        self._rows[row], self.used = vector, max(self.used, row + 1)

    def times(self, queries: Vectors) -> Vectors:
        return queries @ self._rows[: self.used].T


class VectorIndex:
    def __init__(self, dimensions: int) -> None:
        # Nearly every document is one chunk, so its first is kept at its own number.
        self._first, self._further = _Rows(dimensions), _Rows(dimensions)
        self._owners = array("i")

    def add(self, document: int, vectors: Vectors) -> None:
        self._first.set(document, vectors[0])
        for vector in vectors[1:]:
            self._further.set(len(self._owners), vector)
            self._owners.append(document)

    def cosines(self, queries: Vectors, documents: int) -> Vectors:
        """For each query, a row with each document's best chunk; 0 for one that has no vector."""
        found = np.zeros((len(queries), documents), np.float32)
        found[:, : self._first.used] = self._first.times(queries)
        if self._owners:
            owners = np.array(self._owners, np.intc)
            for row, further in zip(found, self._further.times(queries), strict=True):
                np.maximum.at(row, owners, further)
        return found
