"""Classify sentence pairs with DeBERTa-v3, run from its published weights with numpy alone.

Run as a program, this is the child process of `entailment`. It reads a pair of facts and writes an
opinion, each as one line of JSON. It ends with its input, so it cannot outlive the node.
"""

import json
import mmap
import sys
from collections.abc import Iterable
from pathlib import Path

import msgspec
import numpy as np
from numpy.typing import NDArray

from lorebus.language.relation import Entailment
from lorebus_services.search.heap import trim_heap
from lorebus_services.search.models.unigram import UnigramTokenizer

# Cutting a longer pair could cut off the very word that differs, so it gets no answer.
MAX_PAIR_TOKENS = 256
# So that each slightly longer pair does not have the distances projected again.
SPARE_TOKENS = 24

# Abramowitz and Stegun 7.1.26, as numpy has no erf. It is as exact as a float32.
_ERF_SCALE = 0.3275911
_ERF_TERMS = (1.061405429, -1.453152027, 1.421413741, -0.284496736, 0.254829592)

_HEADER_LENGTH_BYTES = 8

Floats = NDArray[np.float32]
Buckets = NDArray[np.intp]


class Weights:
    """Read a safetensors file: the length of a JSON header, that header, and then raw arrays.

    The file is mapped, so that the system can drop its pages and share them.
    """

    def __init__(self, path: Path, *, prefix: str) -> None:
        self._path = path
        with path.open("rb") as file:
            length = int.from_bytes(file.read(_HEADER_LENGTH_BYTES), "little")
            header, base = json.loads(file.read(length)), file.tell()
            mapping = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        self._offsets: dict[str, int] = {}
        self._arrays: dict[str, Floats] = {}
        for full_name, each in header.items():
            if each.get("dtype") == "F32":
                name, offset = full_name.removeprefix(prefix), base + each["data_offsets"][0]
                self._offsets[name] = offset
                self._arrays[name] = np.ndarray(each["shape"], np.float32, mapping, offset)

    def __getitem__(self, name: str) -> Floats:
        return self._arrays[name]

    def rows(self, name: str, numbers: Iterable[int]) -> Floats:
        """Read a few rows of a huge table. The mapping would load hundreds of others with each."""
        row_bytes, rows = self[name].strides[0], []
        with self._path.open("rb", buffering=0) as file:
            for number in numbers:
                file.seek(self._offsets[name] + number * row_bytes)
                rows.append(np.frombuffer(file.read(row_bytes), np.float32))
        return np.stack(rows)


class Deberta:
    """Run the network on a pair of texts, in both orders at once."""

    def __init__(self, folder: Path) -> None:
        config = json.loads((folder / "config.json").read_bytes())
        self.labels: dict[str, int] = config["label2id"]
        self._heads, self._epsilon = config["num_attention_heads"], config["layer_norm_eps"]
        self._tokenizer = UnigramTokenizer(folder / "tokenizer.json")
        self._weights = Weights(folder / "model.safetensors", prefix="deberta.")
        self._buckets = _buckets(config["position_buckets"], config["max_position_embeddings"])
        self._layers = [f"encoder.layer.{number}" for number in range(config["num_hidden_layers"])]
        # Each layer's projections of the distances that the longest pair so far had.
        self._projected = range(0)
        self._distances: dict[str, tuple[Floats, Floats]] = {}

    def logits(self, one: str, other: str) -> Floats | None:
        """Return a row of logits with each text as the premise, or None for too long a pair."""
        start, end = (self._tokenizer.special[each] for each in ("[CLS]", "[SEP]"))
        first, second = self._tokenizer.ids(one), self._tokenizer.ids(other)
        forth, back = [start, *first, end, *second, end], [start, *second, end, *first, end]
        if len(forth) > MAX_PAIR_TOKENS:
            return None
        buckets = self._project_distances(len(forth))
        words = self._weights.rows("embeddings.word_embeddings.weight", forth + back)
        states = self._norm(words, "embeddings")
        for layer in self._layers:
            mixed = self._attend(states, layer, buckets)
            states = self._add(states, mixed, f"{layer}.attention.output")
            wide = _gelu(self._dense(states, f"{layer}.intermediate.dense"))
            states = self._add(states, wide, f"{layer}.output")
        return self._dense(_gelu(self._dense(states[:: len(forth)], "pooler.dense")), "classifier")

    def _project_distances(self, length: int) -> Buckets:
        """Project the distances within `length` tokens. Return the row for each two positions."""
        buckets = self._buckets[:length, :length]
        if buckets.min() not in self._projected:
            wider = self._buckets[: length + SPARE_TOKENS, : length + SPARE_TOKENS]
            self._projected = range(wider.min(), wider.max() + 1)
            used = self._weights["encoder.rel_embeddings.weight"][self._projected]
            distances = self._norm(used, "encoder")
            self._distances.clear()
            for layer in self._layers:
                self._distances[layer] = self._queries_and_keys(distances, layer, texts=1)
        return buckets - self._projected.start

    def _attend(self, states: Floats, layer: str, buckets: Buckets) -> Floats:
        """Apply attention, scored content to content, content to distance and the reverse."""
        queries, keys = self._queries_and_keys(states, layer, texts=2)
        distance_queries, distance_keys = self._distances[layer]
        rows = np.arange(len(buckets))
        scores = queries @ keys.mT
        scores += (queries @ distance_keys.mT)[..., rows[:, None], buckets]
        scores += (keys @ distance_queries.mT)[..., rows[None, :], buckets]
        shares = _softmax(scores / (3 * queries.shape[-1]) ** 0.5)
        mixed = shares @ self._by_head(states, f"{layer}.attention.self.value_proj", texts=2)
        return mixed.swapaxes(1, 2).reshape(states.shape)

    def _queries_and_keys(self, states: Floats, layer: str, *, texts: int) -> tuple[Floats, Floats]:
        return (
            self._by_head(states, f"{layer}.attention.self.query_proj", texts=texts),
            self._by_head(states, f"{layer}.attention.self.key_proj", texts=texts),
        )

    def _by_head(self, states: Floats, name: str, *, texts: int) -> Floats:
        """Project the states of consecutive texts, and index them by text, head and position."""
        projected = self._dense(states, name)
        return projected.reshape(texts, len(states) // texts, self._heads, -1).swapaxes(1, 2)

    def _add(self, states: Floats, update: Floats, name: str) -> Floats:
        return self._norm(states + self._dense(update, f"{name}.dense"), name)

    def _dense(self, states: Floats, name: str) -> Floats:
        return states @ self._weights[f"{name}.weight"].T + self._weights[f"{name}.bias"]

    def _norm(self, states: Floats, name: str) -> Floats:
        centred = states - states.mean(axis=-1, keepdims=True)
        unit: Floats = centred / np.sqrt(centred.var(axis=-1, keepdims=True) + self._epsilon)
        scale, shift = (self._weights[f"{name}.LayerNorm.{each}"] for each in ("weight", "bias"))
        return unit * scale + shift


def opinion_of(network: Deberta, stored: str, new: str) -> Entailment | None:
    """Return how likely each fact entails and contradicts the other, unless they are too long."""
    if (logits := network.logits(stored, new)) is None:
        return None
    entails, contradicts = (
        _softmax(logits)[:, network.labels[label]].tolist()
        for label in ("entailment", "contradiction")
    )
    return Entailment(entails[0], entails[1], (contradicts[0], contradicts[1]))


def _softmax(scores: Floats) -> Floats:
    raised = np.exp(scores - scores.max(axis=-1, keepdims=True))
    shares: Floats = raised / raised.sum(axis=-1, keepdims=True)
    return shares


def _gelu(values: Floats) -> Floats:
    size = np.abs(values)
    step = 1 / (1 + _ERF_SCALE / 2**0.5 * size)
    tail = np.zeros_like(values)
    for term in _ERF_TERMS:
        tail += term
        tail *= step
    gated: Floats = np.maximum(values, 0) - size / 2 * tail * np.exp(size * size / -2)
    return gated


def _buckets(count: int, longest: int) -> Buckets:
    """Return the bucket of each two positions' distance. Far ones share, on a log scale."""
    distance = np.subtract.outer(np.arange(MAX_PAIR_TOKENS), np.arange(MAX_PAIR_TOKENS))
    size, near = np.abs(distance), count // 2
    far = np.log(np.maximum(size, near) / near) / np.log((longest - 1) / near) * (near - 1)
    signed = np.where(size <= near, distance, np.sign(distance) * (near + np.ceil(far)))
    return signed.astype(np.intp) + count


def _answer_pairs(folder: Path) -> None:
    """Print an opinion for each pair of facts on standard input."""
    network = Deberta(folder)
    for line in sys.stdin.buffer:
        opinion = opinion_of(network, *msgspec.json.decode(line, type=tuple[str, str]))
        print(msgspec.json.encode(opinion).decode(), flush=True)
        trim_heap()


if __name__ == "__main__":
    _answer_pairs(Path(sys.argv[1]))
