"""Tokenize text for DeBERTa: cut it into the pieces whose scores have the highest sum.

The `tokenizers` library does that too, but takes 130 MB and half a second to compile these 128,000
pieces. So it only normalises the text, and the pieces are looked up by their hashes.
"""

from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import tokenizers

# As in SentencePiece, a character that no piece covers scores this much below the worst piece.
UNKNOWN_PENALTY = 10.0


class _Model(msgspec.Struct):
    unk_id: int
    vocab: list[tuple[str, float]]


class UnigramTokenizer:
    """Tokenize with the Unigram model of a tokenizer.json."""

    def __init__(self, path: Path) -> None:
        parts = msgspec.json.decode(path.read_bytes(), type=dict[str, msgspec.Raw])
        model = msgspec.json.decode(parts["model"], type=_Model)
        added = msgspec.json.decode(parts["added_tokens"], type=list[dict[str, Any]])
        self.special: dict[str, int] = {each["content"]: each["id"] for each in added}
        hashes = np.array([_hash(piece) for piece, _ in model.vocab])
        self._ids = np.argsort(hashes)
        self._hashes, self._unknown = hashes[self._ids], model.unk_id
        self._scores = np.array([score for _, score in model.vocab])
        self._unknown_score = float(self._scores.min()) - UNKNOWN_PENALTY
        self._longest = max(len(piece) for piece, _ in model.vocab)
        self._normalizer = _normalizer(parts)

    def ids(self, text: str) -> list[int]:
        """Return the text's token ids. The name of a special token is text like any other."""
        normalized = bytes(each % 256 for each in self._normalizer.encode(text).ids)
        ids = self._best_split(normalized.decode())
        after = zip([None, *ids], ids, strict=False)
        return [each for last, each in after if not last == each == self._unknown]

    def _best_split(self, text: str) -> list[int]:
        """Return the ids of the pieces with the highest total score, by Viterbi's algorithm."""
        # For each position: the best score up to it, and the start and the id of its last piece.
        best = [(0.0, 0, 0)]
        for end in range(1, len(text) + 1):
            ways = [
                (best[start][0] + score, start, piece)
                for start, piece, score in self._pieces_ending_at(text, end)
            ]
            best.append(max(ways, key=lambda way: way[0]))
        ids, end = [], len(text)
        while end:
            _, end, piece = best[end]
            ids.append(piece)
        return ids[::-1]

    def _pieces_ending_at(self, text: str, end: int) -> list[tuple[int, int, float]]:
        """Return the start, id and score of each piece that can end at `end`."""
        first = max(end - self._longest, text.rfind("▁", 0, end), 0)
        hashes = [_hash(text[start:end]) for start in range(first, end)]
        places = np.searchsorted(self._hashes, hashes) % len(self._hashes)
        hits = np.flatnonzero(self._hashes[places] == hashes)
        found = zip(map(int, first + hits), map(int, self._ids[places[hits]]), strict=True)
        pieces = [
            (start, piece, float(self._scores[piece]))
            for start, piece in found
            if text[start:end] not in self.special
        ]
        is_covered = pieces and pieces[-1][0] == end - 1
        return pieces if is_covered else [*pieces, (end - 1, self._unknown, self._unknown_score)]


def _hash(piece: str) -> int:
    """Hash a piece's UTF-8. A str is hashed by its memory, which "WS" shares with "南"."""
    return hash(piece.encode())


def _normalizer(parts: dict[str, msgspec.Raw]) -> tokenizers.CompiledTokenizer:
    """Build a tokenizer that only normalises text, and puts a mark before each word.

    Its ids, modulo 256, are the bytes of the result. ASCII has better pieces of its own, or the
    text "<0x41>" would be taken for that byte.
    """
    tokenizers.set_max_threads(1)
    vocabulary = [(f"<0x{byte:02X}>", -1.0) for byte in range(256)]
    vocabulary += [("", -1.0), *((chr(byte), 0.0) for byte in range(1, 128))]
    model = {"type": "Unigram", "vocab": vocabulary, "unk_id": 256, "byte_fallback": True}
    steps = {name: parts[name] for name in ("normalizer", "pre_tokenizer")}
    described = msgspec.json.encode(steps | {"model": model}).decode()
    return tokenizers.Tokenizer.from_str(described).compile()
