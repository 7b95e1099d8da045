"""Find a model's files in a folder, or download them once from the Hugging Face hub.

A downloaded model is a plain folder in the user's cache. A file gets its name there only when it
is whole and checked, so a model that is there is used without the network or the hub's library.
"""

import hashlib
import logging
import os
import re
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple, cast

from platformdirs import user_cache_path

from lorebus.base.settings import DEFAULT_JUDGE, DEFAULT_MODEL
from lorebus.errors import Unavailable

PROGRESS_STEP_BYTES = 2**16
MAX_FILE_BYTES = 2**31

TOKENIZER = "tokenizer.json"
POOLING = "1_Pooling/config.json"
NETWORKS = ("onnx/model_quantized.onnx", "onnx/model.onnx", "model_quantized.onnx", "model.onnx")
ENTAILMENT_FILES = ("config.json", TOKENIZER, "model.safetensors")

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

# Called with the bytes of a file that have arrived, and its size.
OnBytes = Callable[[int, int], None]


class EmbeddingFiles(NamedTuple):
    network: Path
    tokenizer: Path
    pooling: Path


def embedding_files(model: str, on_bytes: OnBytes, *, may_fetch: bool = True) -> EmbeddingFiles:
    """Return the files of an embedding model, given as a folder or as a name on the hub."""
    if not _HUB_NAME.fullmatch(model):
        if found := _embedding_files_in(Path(model).expanduser()):
            return found
        raise Unavailable(
            f"{model} is no folder with {TOKENIZER} and {NETWORKS[1]}.\n"
            "Give the model as an absolute path, or as a name on huggingface.co."
        )
    folder = _cache_folder(model)
    if not _embedding_files_in(folder):
        with _downloading(model, "LOREBUS_MODEL", may_fetch):
            _download_embedding_files(model, on_bytes)
    if found := _embedding_files_in(folder):
        return found
    raise Unavailable(f"{model} has no {TOKENIZER} or no ONNX file.\nChoose a model that has both.")


def entailment_folder(model: str, on_bytes: OnBytes, *, may_fetch: bool = True) -> Path:
    """Return the folder of an entailment model. Only the default one is ever downloaded."""
    folder = _cache_folder(model) if model == DEFAULT_JUDGE else Path(model).expanduser()
    if model == DEFAULT_JUDGE and (missing := _missing_entailment_files(folder)):
        with _downloading(model, "LOREBUS_JUDGE", may_fetch):
            all(_download(model, name, on_bytes) for name in missing)
    if missing := _missing_entailment_files(folder):
        raise Unavailable(
            f"{folder} has no {missing[0]}.\n"
            f"Give the judge as the absolute path of a folder with the files of {DEFAULT_JUDGE}."
        )
    return folder


def _cache_folder(model: str) -> Path:
    return user_cache_path("lorebus") / "models" / model


def _embedding_files_in(folder: Path) -> EmbeddingFiles | None:
    with suppress(OSError, StopIteration):
        network = next(folder / name for name in NETWORKS if (folder / name).is_file())
        if (folder / TOKENIZER).is_file():
            return EmbeddingFiles(network, folder / TOKENIZER, folder / POOLING)
    return None


def _missing_entailment_files(folder: Path) -> list[str]:
    return [name for name in ENTAILMENT_FILES if not (folder / name).is_file()]


def _download_embedding_files(model: str, on_bytes: OnBytes) -> None:
    """Download the network last, so that a folder that has it is complete."""
    if _download(model, TOKENIZER, on_bytes):
        if model != DEFAULT_MODEL:
            _download(model, POOLING, on_bytes)
        any(_download(model, name, on_bytes) for name in NETWORKS)


@contextmanager
def _downloading(model: str, variable: str, may_fetch: bool) -> Iterator[None]:
    """Set the hub's library up if a download is allowed, and raise its errors as `Unavailable`."""
    if not may_fetch:
        raise Unavailable(f"{model} is not downloaded yet.\nRun `lorebus doctor` to fetch it.")
    from huggingface_hub import constants, errors

    constants.HF_HUB_DISABLE_TELEMETRY = True
    constants.HF_HUB_DISABLE_XET = True  # That transfer client has telemetry of its own.
    # With the library's 10 MB, a slow download would seem to have stalled.
    constants.DOWNLOAD_CHUNK_SIZE = PROGRESS_STEP_BYTES
    logging.getLogger("httpx2").setLevel(logging.WARNING)  # Or it logs every request.
    try:
        yield
    except Exception as error:  # The library and its HTTP client have no common base class.
        match error:
            case errors.OfflineModeIsEnabled():
                cause = "HF_HUB_OFFLINE is set"
            case errors.RepositoryNotFoundError():
                cause = "the hub has no such model, or it needs an HF_TOKEN that may read it"
            case errors.HfHubHTTPError(response=response):
                cause = f"the hub answered {response.status_code} {response.reason_phrase}"
            case _:
                cause = str(error).rstrip(".")
        raise Unavailable(
            f"{model} could not be downloaded: {cause}.\n"
            f"Set {variable} to a folder that holds it, then run `lorebus down`."
        ) from error


def _download(model: str, name: str, on_bytes: OnBytes) -> bool:
    """Download one file into the model's folder in the cache. Return whether the hub has it."""
    from huggingface_hub import constants, errors, get_hf_file_metadata, hf_hub_download, hf_hub_url

    hub = (os.environ.get("HF_ENDPOINT") or "https://huggingface.co").rstrip("/")
    revision, target = _REVISIONS.get(model), _cache_folder(model) / name
    try:
        # This asks once. The download would retry a hub that is out of reach for 23 s or more.
        url = hf_hub_url(model, name, revision=revision, endpoint=hub)
        get_hf_file_metadata(url, timeout=constants.HF_HUB_ETAG_TIMEOUT, endpoint=hub)
    except errors.HfHubHTTPError as error:
        if error.response.status_code != 404:  # A mirror's 404 has no error class of its own.
            raise
        return False
    target.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=target.parent, suffix=".partial") as unchecked:
        bar = cast(Any, partial(_ProgressBar, on_bytes))
        path = hf_hub_download(
            model, name, revision=revision, endpoint=hub, local_dir=unchecked, tqdm_class=bar
        )
        if model in _SHA256 and _sha256(Path(path)) != _SHA256[model].get(name):
            raise ValueError(f"{name} does not have the expected checksum")
        Path(path).replace(target)
    return True


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


class _ProgressBar(AbstractContextManager["_ProgressBar"]):
    """Pass a download's progress to `on_bytes`, in place of the library's tqdm bar."""

    def __init__(self, on_bytes: OnBytes, *, total: int | None, initial: int, **_: object) -> None:
        self._on_bytes, self._done, self._total = on_bytes, initial, total or 0

    def update(self, count: int) -> None:
        self._done += count
        if max(self._done, self._total) > MAX_FILE_BYTES:
            raise ValueError(f"a file has more than {MAX_FILE_BYTES:,} bytes")
        self._on_bytes(self._done, self._total)

    def __exit__(self, *_: object) -> None:
        pass
