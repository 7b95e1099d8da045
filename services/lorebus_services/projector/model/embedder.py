"""Turn text into unit vectors with onnxruntime."""

import json
import os
import zlib
from contextlib import suppress

import numpy as np
from numpy.typing import NDArray

from lorebus.errors import Unavailable
from lorebus_services.projector.model.files import ModelFiles

# What small sentence models were trained on. Longer text gives a vector for each chunk.
CHUNK_TOKENS = 128
CHUNK_OVERLAP_TOKENS = 24
MAX_CHARS_PER_TOKEN = 16
# The thresholds were measured on a model for which unrelated sentences stay below this.
UNRELATED_COSINE = 0.1

_UNRELATED = (
    "The invoice total is rounded to whole cents.",
    "Compile the shaders before the window opens.",
    "Penguins huddle together to keep warm.",
    "Every migration must be reversible.",
)

Vectors = NDArray[np.float32]


class Embedder:
    """Safe to use from several threads."""

    def __init__(self, files: ModelFiles) -> None:
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # It is read when onnxruntime is imported.
        import onnxruntime
        import tokenizers

        onnxruntime.disable_telemetry_events()
        tokenizers.set_max_threads(1)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.enable_cpu_mem_arena = False  # It keeps 5 MB for good, and saves no time.
        try:
            self._session = onnxruntime.InferenceSession(
                files.network, options, providers=["CPUExecutionProvider"]
            )
            self._tokenizer = tokenizers.Tokenizer.from_file(str(files.tokenizer)).compile()
            self._inputs = [each.name for each in self._session.get_inputs()]
            self._frame = self._tokenizer.encode("", padding=None, truncation=None).ids
            self._takes_first = _pools_by_first_token(files)
            samples = np.vstack([self.embed(text, 1) for text in _UNRELATED])
        except Exception as error:  # Neither library has a base class for its errors.
            raise Unavailable(
                f"The model in {files.tokenizer.parent} does not load: {str(error)[:200]}\n"
                "Replace or delete that folder, then run `lorebus down`."
            ) from error
        typical = float((samples @ samples.T)[np.triu_indices(len(samples), 1)].mean())
        self._baseline = min(max(typical - UNRELATED_COSINE, 0.0), 0.95)
        self.dimensions = int(samples.shape[1])
        self.fingerprint = f"{zlib.crc32(samples.round(3).tobytes()):08x}"

    def embed(self, text: str, most_chunks: int) -> Vectors:
        """One row for each chunk."""
        ids = self._tokenizer.encode(
            text[: most_chunks * CHUNK_TOKENS * MAX_CHARS_PER_TOKEN],
            add_special_tokens=False,
            encode_special_tokens=True,
            padding=None,
            truncation=None,
        ).ids
        step = CHUNK_TOKENS - CHUNK_OVERLAP_TOKENS
        starts = range(0, max(len(ids) - CHUNK_OVERLAP_TOKENS, 1), step)[:most_chunks]
        return np.stack([self._run(ids[start : start + CHUNK_TOKENS]) for start in starts])

    def calibrated(self, cosines: Vectors) -> Vectors:
        """Some models put all text close together. This spreads theirs over the usual range."""
        return (cosines - np.float32(self._baseline)) / np.float32(1 - self._baseline)

    def _run(self, ids: list[int]) -> Vectors:
        """One text at a time: an int8 model's output depends on what else is in the batch."""
        tokens = np.array([[*self._frame[:1], *ids, *self._frame[1:]]], np.int64)
        given = {"input_ids": tokens, "attention_mask": np.ones_like(tokens)}
        feed = {name: given.get(name, np.zeros_like(tokens)) for name in self._inputs}
        states = np.atleast_2d(self._session.run(None, feed)[0][0])
        vector = states[0] if self._takes_first else states.mean(axis=0)
        # Rounded as the cache stores it, so that a fresh vector equals a cached one.
        unit: Vectors = (vector / np.linalg.norm(vector)).astype(np.float16).astype(np.float32)
        return unit


def _pools_by_first_token(files: ModelFiles) -> bool:
    with suppress(FileNotFoundError):
        return bool(json.loads(files.pooling.read_bytes()).get("pooling_mode_cls_token"))
    return False
