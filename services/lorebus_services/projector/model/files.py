"""Find a model's files in a folder, or fetch them once into the user's cache.

The hub's own client retries for half a minute when offline. A recall cannot wait for that.
"""

import hashlib
import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from platformdirs import user_cache_path

from lorebus.errors import Unavailable
from lorebus.settings import DEFAULT_JUDGE, DEFAULT_MODEL

SILENCE_SECONDS = 20
READ_BYTES = 2**18
MAX_FILE_BYTES = 2**31

TOKENIZER = "tokenizer.json"
POOLING = "1_Pooling/config.json"
NETWORKS = ("onnx/model_quantized.onnx", "onnx/model.onnx", "model_quantized.onnx", "model.onnx")
JUDGE_FILES = ("config.json", TOKENIZER, "model.safetensors")

# The defaults are pinned, so that users get the very files that were tested.
_REVISIONS = {
    DEFAULT_MODEL: "751bff37182d3f1213fa05d7196b954e230abad9",
    DEFAULT_JUDGE: "a150876415327c80daeff35ca6f68f5ed8cf5c24",
}
_SHA256 = {
    DEFAULT_MODEL: {
        TOKENIZER: "da0e79933b9ed51798a3ae27893d3c5fa4a201126cef75586296df9b4d2c62a0",
        NETWORKS[0]: "afdb6f1a0e45b715d0bb9b11772f032c399babd23bfc31fed1c170afc848bdb1",
    },
    DEFAULT_JUDGE: {
        "config.json": "8d9f07bf7ba54a6fc3b1962483056f94c39dcf188db4cf61843e1c88f94b2342",
        TOKENIZER: "5124ef2ead1a10a717703bc436de7f353da76d6340e4587719b42b1693707964",
        "model.safetensors": "4e4fc4977f8d29d2a164255c8f69b9d6c158deeb309bb5e70445b94666ccd9e9",
    },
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
    folder = _cached(model)
    if not _files_in(folder):
        with _fetching(model, "LOREBUS_MODEL", may_fetch):
            _fetch(model, folder, on_bytes)
    if found := _files_in(folder):
        return found
    raise Unavailable(f"{model} has no {TOKENIZER} or no ONNX file.\nChoose a model that has both.")


def judge_folder(judge: str, on_bytes: OnBytes, *, may_fetch: bool = True) -> Path:
    folder = _cached(judge) if judge == DEFAULT_JUDGE else Path(judge).expanduser()
    if judge == DEFAULT_JUDGE and (missing := _missing_in(folder)):
        with _fetching(judge, "LOREBUS_JUDGE", may_fetch):
            all(_download(judge, name, folder, on_bytes) for name in missing)
    if missing := _missing_in(folder):
        raise Unavailable(
            f"{folder} has no {missing[0]}.\n"
            f"Give the judge as the absolute path of a folder with the files of {DEFAULT_JUDGE}."
        )
    return folder


def _missing_in(folder: Path) -> list[str]:
    return [name for name in JUDGE_FILES if not (folder / name).is_file()]


def _cached(model: str) -> Path:
    return user_cache_path("lorebus") / "models" / model


def _files_in(folder: Path) -> ModelFiles | None:
    with suppress(OSError, StopIteration):
        network = next(folder / name for name in NETWORKS if (folder / name).is_file())
        if (folder / TOKENIZER).is_file():
            return ModelFiles(network, folder / TOKENIZER, folder / POOLING)
    return None


def _fetch(model: str, folder: Path, on_bytes: OnBytes) -> None:
    """The network comes last, so a folder that has it is whole."""
    if _download(model, TOKENIZER, folder, on_bytes):
        if model != DEFAULT_MODEL:
            _download(model, POOLING, folder, on_bytes)
        any(_download(model, name, folder, on_bytes) for name in NETWORKS)


@contextmanager
def _fetching(model: str, variable: str, may_fetch: bool) -> Iterator[None]:
    from http.client import HTTPException

    if not may_fetch:
        raise Unavailable(f"{model} is not downloaded yet.\nRun `lorebus doctor` to fetch it.")
    remedy = f"Set {variable} to a folder that holds it, then run `lorebus down`."
    if os.environ.get("HF_HUB_OFFLINE", "").lower() in ("1", "true", "yes", "on"):
        raise Unavailable(f"{model} is not downloaded, and HF_HUB_OFFLINE is set.\n{remedy}")
    try:
        yield
    except (OSError, HTTPException, ValueError) as error:
        cause = getattr(error, "reason", error)
        raise Unavailable(f"{model} could not be downloaded: {cause}.\n{remedy}") from error


def _download(model: str, name: str, folder: Path, on_bytes: OnBytes) -> bool:
    """Return whether the model has such a file."""
    from urllib.error import HTTPError
    from urllib.request import urlopen

    hub = (os.environ.get("HF_ENDPOINT") or "https://huggingface.co").rstrip("/")
    revision = _REVISIONS.get(model, "main")
    target = folder / name
    partial = target.with_name(f"{target.name}.{os.getpid()}.partial")
    try:
        with urlopen(f"{hub}/{model}/resolve/{revision}/{name}", timeout=SILENCE_SECONDS) as reply:
            target.parent.mkdir(parents=True, exist_ok=True)
            size = int(reply.headers.get("Content-Length") or 0)
            found = _save(reply.read1, size, partial, on_bytes)
        if model in _SHA256 and found != _SHA256[model].get(name):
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
