"""A DeBERTa-v3 classifier of sentence pairs, run from its published weights with numpy alone.

The file is mapped, not read: two thirds of it are embeddings of tokens that never occur.
"""

import json
import mmap
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

# Cutting a longer pair could cut off the very word that differs, so it gets no answer.
MAX_PAIR_TOKENS = 256

_HEADER_LENGTH_BYTES = 8
# Abramowitz and Stegun 7.1.26, as numpy has no erf. It is as exact as a float32.
_ERF_SCALE = 0.3275911
_ERF_TERMS = (1.061405429, -1.453152027, 1.421413741, -0.284496736, 0.254829592)

Floats = NDArray[np.float32]


class Deberta:
    def __init__(self, folder: Path) -> None:
        import tokenizers

        tokenizers.set_max_threads(1)
        config = json.loads((folder / "config.json").read_bytes())
        self.labels: dict[str, int] = config["label2id"]
        self._heads, self._epsilon = config["num_attention_heads"], config["layer_norm_eps"]
        self._weights = _mapped(folder / "model.safetensors")
        self._tokenizer = tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json")).compile()
        self._frame = self._tokenizer.encode("", padding=None, truncation=None).ids
        self._buckets = _buckets(config["position_buckets"], config["max_position_embeddings"])
        distances = self._norm(self._weights["encoder.rel_embeddings.weight"], "encoder")
        layers = (f"encoder.layer.{number}" for number in range(config["num_hidden_layers"]))
        # Distances share the content's projections, and are the same for every text.
        self._layers = {each: self._queries_and_keys(distances, each) for each in layers}

    def logits(self, premise: str, hypothesis: str) -> Floats | None:
        start, end = self._frame
        ids = [start, *self._ids(premise), end, *self._ids(hypothesis), end]
        if len(ids) > MAX_PAIR_TOKENS:
            return None
        states = self._norm(self._weights["embeddings.word_embeddings.weight"][ids], "embeddings")
        for layer in self._layers:
            states = self._add(states, self._attend(states, layer), f"{layer}.attention.output")
            wide = _gelu(self._dense(states, f"{layer}.intermediate.dense"))
            states = self._add(states, wide, f"{layer}.output")
        return self._dense(_gelu(self._dense(states[0], "pooler.dense")), "classifier")

    def _ids(self, text: str) -> list[int]:
        encoded = self._tokenizer.encode(
            text,
            add_special_tokens=False,
            encode_special_tokens=True,
            padding=None,
            truncation=None,
        )
        return list(encoded.ids)

    def _attend(self, states: Floats, layer: str) -> Floats:
        """Three scores add up: content to content, content to distance, distance to content."""
        queries, keys = self._queries_and_keys(states, layer)
        buckets = self._buckets[: len(states), : len(states)]
        used, rows = slice(buckets.min(), buckets.max() + 1), np.arange(len(states))
        far_queries, far_keys = (each[:, used].mT for each in self._layers[layer])
        scores = queries @ keys.mT
        scores += (queries @ far_keys)[:, rows[:, None], buckets - used.start]
        scores += (keys @ far_queries)[:, rows[None, :], buckets - used.start]
        shares = softmax(scores / (3 * queries.shape[-1]) ** 0.5)
        mixed = shares @ self._by_head(states, f"{layer}.attention.self.value_proj")
        return mixed.swapaxes(0, 1).reshape(states.shape)

    def _queries_and_keys(self, states: Floats, layer: str) -> tuple[Floats, Floats]:
        return (
            self._by_head(states, f"{layer}.attention.self.query_proj"),
            self._by_head(states, f"{layer}.attention.self.key_proj"),
        )

    def _by_head(self, states: Floats, name: str) -> Floats:
        return self._dense(states, name).reshape(len(states), self._heads, -1).swapaxes(0, 1)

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


def _buckets(count: int, longest: int) -> NDArray[np.intp]:
    """For each two positions, the row of their distance. Far ones share rows, on a log scale."""
    distance = np.subtract.outer(np.arange(MAX_PAIR_TOKENS), np.arange(MAX_PAIR_TOKENS))
    size, near = np.abs(distance), count // 2
    far = np.log(np.maximum(size, near) / near) / np.log((longest - 1) / near) * (near - 1)
    signed = np.where(size <= near, distance, np.sign(distance) * (near + np.ceil(far)))
    return signed.astype(np.intp) + count


def _mapped(path: Path) -> dict[str, Floats]:
    """A safetensors file: the length of a JSON header, that header, then the raw arrays."""
    with path.open("rb") as file:
        header = json.loads(file.read(int.from_bytes(file.read(_HEADER_LENGTH_BYTES), "little")))
        mapping = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        data = np.frombuffer(mapping, np.uint8, offset=file.tell())
    return {
        name.removeprefix("deberta."): (
            data[slice(*each["data_offsets"])].view(np.float32).reshape(each["shape"])
        )
        for name, each in header.items()
        if each.get("dtype") == "F32"
    }
