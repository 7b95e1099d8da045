"""Install each peer in an environment of its own, in the user's cache."""

import fcntl
import os
import shutil
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from platformdirs import user_cache_path

from benchmarks.drift.cases import BenchError
from benchmarks.drift.releases import run

CACHE = user_cache_path("lorebus-bench")
DOWNLOADS = CACHE / "downloads"
# The peers get the model that lorebus uses by default, in the form that they use by default.
MODEL = "Xenova/all-MiniLM-L6-v2"
MODEL_FOLDER = CACHE / "model" / "fast-all-MiniLM-L6-v2"

_MODEL_FILES = (
    "onnx/model.onnx",
    "tokenizer.json",
    "config.json",
    "tokenizer_config.json",
    "special_tokens_map.json",
)
# legendary-mcp needs 3.12, and mcp-memory-service loads an extension into SQLite.
_SUITS_ALL = (
    "import sqlite3, sys; sqlite3.Connection.enable_load_extension;"
    "sys.exit(sys.version_info < (3, 12))"
)


def made_once(folder: Path, recipe: str, make: Callable[[], object], afresh: bool = False) -> Path:
    """The mark comes last, so what was interrupted, or made another way, is made again."""
    mark = folder / ".recipe"
    folder.parent.mkdir(parents=True, exist_ok=True)
    with folder.with_name(f"{folder.name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if afresh or not mark.is_file() or mark.read_text() != recipe:
            shutil.rmtree(folder, ignore_errors=True)
            print(f"Making {folder}", file=sys.stderr, flush=True)
            make()
            mark.write_text(recipe)
    return folder


def from_pypi(name: str, requirements: Sequence[str]) -> Path:
    """Return the environment's folder of programs."""
    folder = CACHE / "environments" / name

    def make() -> None:
        run([_uv(), "venv", "--no-project", "--python", _python(), str(folder)], CACHE)
        install = ["pip", "install", "--compile-bytecode", "--python", str(folder)]
        run([_uv(), *install, *requirements], CACHE)

    return made_once(folder, " ".join(requirements), make) / "bin"


def from_npm(name: str, package: str) -> Path:
    folder = CACHE / "environments" / name
    quietly = ["--ignore-scripts", "--no-audit", "--no-fund"]
    command = ["npm", "install", *quietly, "--prefix", str(folder), package]
    return made_once(folder, package, lambda: run(command, CACHE)) / "node_modules" / ".bin"


def fetch_model() -> None:
    def make() -> None:
        from huggingface_hub import hf_hub_download

        MODEL_FOLDER.mkdir()
        for name in _MODEL_FILES:
            fetched = hf_hub_download(MODEL, name, cache_dir=DOWNLOADS)
            shutil.copy(fetched, MODEL_FOLDER / Path(name).name)

    made_once(MODEL_FOLDER, MODEL, make)


def _uv() -> str:
    folder = CACHE / "uv"

    def make() -> None:
        run([sys.executable, "-m", "venv", str(folder)], CACHE)
        run([str(folder / "bin/pip"), "install", "uv"], CACHE)

    return shutil.which("uv") or str(made_once(folder, "uv", make) / "bin/uv")


def _python() -> str:
    """One that is here, else conda-forge's, else a version for uv to fetch."""
    if named := os.environ.get("PEERS_PYTHON"):
        return named
    found = filter(None, map(shutil.which, (sys.executable, "python3.12", "python3.13")))
    if suitable := next(filter(_suits_all, found), None):
        return suitable
    if not shutil.which("micromamba"):
        return "3.12"
    folder = CACHE / "python"
    command = ["micromamba", "create", "-y", "-p", str(folder), "-c", "conda-forge", "python=3.12"]
    return str(made_once(folder, "3.12", lambda: run(command, CACHE)) / "bin/python")


def _suits_all(python: str) -> bool:
    try:
        run([python, "-c", _SUITS_ALL], CACHE)
    except BenchError:
        return False
    return True
