"""Find a model's files in a folder, or fetch them once into the user's cache.

The hub's own client retries for half a minute when offline. A recall cannot wait for that.
"""

import hashlib
import os
import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from platformdirs import user_cache_path

from lorebus.errors import Unavailable
from lorebus.settings import DEFAULT_MODEL

SILENCE_SECONDS = 20
READ_BYTES = 2**18
MAX_FILE_BYTES = 2**31

TOKENIZER = "tokenizer.json"
POOLING = "1_Pooling/config.json"
NETWORKS = ("onnx/model_quantized.onnx", "onnx/model.onnx", "model_quantized.onnx", "model.onnx")

_DEFAULT_REVISION = "751bff37182d3f1213fa05d7196b954e230abad9"
_DEFAULT_SHA256 = {
    TOKENIZER: "da0e79933b9ed51798a3ae27893d3c5fa4a201126cef75586296df9b4d2c62a0",
    NETWORKS[0]: "afdb6f1a0e45b715d0bb9b11772f032c399babd23bfc31fed1c170afc848bdb1",
}
_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*")

# Is told the bytes that have arrived of a file, and its size.
OnBytes = Callable[[int, int], None]


class ModelFiles(NamedTuple):
    network: Path
    tokenizer: Path
    pooling: Path


def files_of(model: str, on_bytes: OnBytes, *, may_fetch: bool = True) -> ModelFiles:
    if not _HUB_NAME.fullmatch(model):
        if found := _files_in(Path(model).expanduser()):
            return found
        raise Unavailable(
            f"{model} is no folder with {TOKENIZER} and {NETWORKS[1]}.\n"
            "Give the model as an absolute path, or as a name on huggingface.co."
        )
    folder = user_cache_path("lorebus") / "models" / model
    if not _files_in(folder):
        if not may_fetch:
            raise Unavailable(f"{model} is not downloaded yet.\nRun `lorebus doctor` to fetch it.")
        _fetch(model, folder, on_bytes)
    if found := _files_in(folder):
        return found
    raise Unavailable(f"{model} has no {TOKENIZER} or no ONNX file.\nChoose a model that has both.")


def _files_in(folder: Path) -> ModelFiles | None:
    with suppress(OSError, StopIteration):
        network = next(folder / name for name in NETWORKS if (folder / name).is_file())
        if (folder / TOKENIZER).is_file():
            return ModelFiles(network, folder / TOKENIZER, folder / POOLING)
    return None


def _fetch(model: str, folder: Path, on_bytes: OnBytes) -> None:
    """The network comes last, so a folder that has it is whole."""
    from http.client import HTTPException

    remedy = "Set LOREBUS_MODEL to a folder that holds it, then run `lorebus down`."
    if os.environ.get("HF_HUB_OFFLINE", "").lower() in ("1", "true", "yes", "on"):
        raise Unavailable(f"{model} is not downloaded, and HF_HUB_OFFLINE is set.\n{remedy}")
    try:
        if _download(model, TOKENIZER, folder, on_bytes):
            if model != DEFAULT_MODEL:
                _download(model, POOLING, folder, on_bytes)
            any(_download(model, name, folder, on_bytes) for name in NETWORKS)
    except (OSError, HTTPException, ValueError) as error:
        cause = getattr(error, "reason", error)
        raise Unavailable(f"{model} could not be downloaded: {cause}.\n{remedy}") from error


def _download(model: str, name: str, folder: Path, on_bytes: OnBytes) -> bool:
    """Return whether the model has such a file."""
    from urllib.error import HTTPError
    from urllib.request import urlopen

    hub = (os.environ.get("HF_ENDPOINT") or "https://huggingface.co").rstrip("/")
    revision = _DEFAULT_REVISION if model == DEFAULT_MODEL else "main"
    target = folder / name
    partial = target.with_name(f"{target.name}.{os.getpid()}.partial")
    try:
        with urlopen(f"{hub}/{model}/resolve/{revision}/{name}", timeout=SILENCE_SECONDS) as reply:
            target.parent.mkdir(parents=True, exist_ok=True)
            size = int(reply.headers.get("Content-Length") or 0)
            found = _save(reply.read1, size, partial, on_bytes)
        if model == DEFAULT_MODEL and found != _DEFAULT_SHA256.get(name):
            raise ValueError(f"{name} does not have the expected checksum")
        partial.replace(target)
    except HTTPError as error:
        if error.code != 404:
            raise
        return False
    finally:
        partial.unlink(missing_ok=True)
    return True


def _save(read: Callable[[int], bytes], size: int, path: Path, on_bytes: OnBytes) -> str:
    checksum = hashlib.sha256()
    with path.open("wb") as file:
        while (data := read(READ_BYTES)) and file.tell() < MAX_FILE_BYTES:
            file.write(data)
            checksum.update(data)
            on_bytes(file.tell(), size)
        if data or file.tell() < size:
            raise ValueError("a file arrived in part")
    return checksum.hexdigest()
