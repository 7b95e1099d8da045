"""A safetensors file: the length of a JSON header, that header, and then the raw arrays."""

import json
import mmap
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

_HEADER_LENGTH_BYTES = 8

Floats = NDArray[np.float32]


class Weights:
    """The file is mapped, so that the system can drop its pages and share them."""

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
        """For a huge table. Through the mapping, each row would bring hundreds of others along."""
        row_bytes, rows = self[name].strides[0], []
        with self._path.open("rb", buffering=0) as file:
            for number in numbers:
                file.seek(self._offsets[name] + number * row_bytes)
                rows.append(np.frombuffer(file.read(row_bytes), np.float32))
        return np.stack(rows)
