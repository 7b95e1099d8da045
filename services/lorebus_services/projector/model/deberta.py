"""A DeBERTa-v3 classifier of sentence pairs, run from its published weights with numpy alone."""

import json
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from lorebus_services.projector.model.pieces import Pieces
from lorebus_services.projector.model.weights import Floats, Weights

# Cutting a longer pair could cut off the very word that differs, so it gets no answer.
MAX_PAIR_TOKENS = 256
# So that each slightly longer pair does not have the distances projected again.
SPARE_TOKENS = 24

# Abramowitz and Stegun 7.1.26, as numpy has no erf. It is as exact as a float32.
_ERF_SCALE = 0.3275911
_ERF_TERMS = (1.061405429, -1.453152027, 1.421413741, -0.284496736, 0.254829592)

Buckets = NDArray[np.intp]


class Deberta:
    def __init__(self, folder: Path) -> None:
        config = json.loads((folder / "config.json").read_bytes())
        self.labels: dict[str, int] = config["label2id"]
        self._heads, self._epsilon = config["num_attention_heads"], config["layer_norm_eps"]
        self._pieces = Pieces(folder / "tokenizer.json")
        self._weights = Weights(folder / "model.safetensors", prefix="deberta.")
        self._buckets = _buckets(config["position_buckets"], config["max_position_embeddings"])
        self._layers = [f"encoder.layer.{number}" for number in range(config["num_hidden_layers"])]
        # Each layer's projections of the distances that the longest pair so far had.
        self._reach = range(0)
        self._distances: dict[str, tuple[Floats, Floats]] = {}

    def logits(self, one: str, other: str) -> Floats | None:
        """Two rows: with `one` as the premise, and with `other`."""
        start, end = (self._pieces.special[each] for each in ("[CLS]", "[SEP]"))
        first, second = self._pieces.ids(one), self._pieces.ids(other)
        forth, back = [start, *first, end, *second, end], [start, *second, end, *first, end]
        if len(forth) > MAX_PAIR_TOKENS:
            return None
        buckets = self._reach_across(len(forth))
        words = self._weights.rows("embeddings.word_embeddings.weight", forth + back)
        states = self._norm(words, "embeddings")
        for layer in self._layers:
            mixed = self._attend(states, layer, buckets)
            states = self._add(states, mixed, f"{layer}.attention.output")
            wide = _gelu(self._dense(states, f"{layer}.intermediate.dense"))
            states = self._add(states, wide, f"{layer}.output")
        return self._dense(_gelu(self._dense(states[:: len(forth)], "pooler.dense")), "classifier")

    def _reach_across(self, length: int) -> Buckets:
        """For each two of so many positions, where their distance is among the projected ones."""
        buckets = self._buckets[:length, :length]
        if buckets.min() not in self._reach:
            wider = self._buckets[: length + SPARE_TOKENS, : length + SPARE_TOKENS]
            self._reach = range(wider.min(), wider.max() + 1)
            used = self._weights["encoder.rel_embeddings.weight"][self._reach]
            distances = self._norm(used, "encoder")
            self._distances.clear()
            for layer in self._layers:
                self._distances[layer] = self._queries_and_keys(distances, layer, texts=1)
        return buckets - self._reach.start

    def _attend(self, states: Floats, layer: str, buckets: Buckets) -> Floats:
        """Three scores add up: content to content, content to distance, distance to content."""
        queries, keys = self._queries_and_keys(states, layer, texts=2)
        far_queries, far_keys = self._distances[layer]
        rows = np.arange(len(buckets))
        scores = queries @ keys.mT
        scores += (queries @ far_keys.mT)[..., rows[:, None], buckets]
        scores += (keys @ far_queries.mT)[..., rows[None, :], buckets]
        shares = softmax(scores / (3 * queries.shape[-1]) ** 0.5)
        mixed = shares @ self._by_head(states, f"{layer}.attention.self.value_proj", texts=2)
        return mixed.swapaxes(1, 2).reshape(states.shape)

    def _queries_and_keys(self, states: Floats, layer: str, *, texts: int) -> tuple[Floats, Floats]:
        return (
            self._by_head(states, f"{layer}.attention.self.query_proj", texts=texts),
            self._by_head(states, f"{layer}.attention.self.key_proj", texts=texts),
        )

    def _by_head(self, states: Floats, name: str, *, texts: int) -> Floats:
        """`states` has the texts one after another. The result is by text, head and position."""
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


def softmax(scores: Floats) -> Floats:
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
    """For each two positions, the row of their distance. Far ones share rows, on a log scale."""
    distance = np.subtract.outer(np.arange(MAX_PAIR_TOKENS), np.arange(MAX_PAIR_TOKENS))
    size, near = np.abs(distance), count // 2
    far = np.log(np.maximum(size, near) / near) / np.log((longest - 1) / near) * (near - 1)
    signed = np.where(size <= near, distance, np.sign(distance) * (near + np.ceil(far)))
    return signed.astype(np.intp) + count
