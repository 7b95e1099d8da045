"""Replace a file in one step, so that a reader, a crash or a full disk finds the old one whole."""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, TypeVar

import msgspec

from lorebus.base.invocation import apply_umask
from lorebus.base.version import Build, build
from lorebus.errors import DiskTrouble

T = TypeVar("T")


def write_private(path: Path, data: bytes) -> None:
    try:
        with replacing(path) as file:
            file.write(data)
    except OSError as error:
        raise DiskTrouble(path.parent, error) from error


def rewrite(path: Path, data: bytes) -> None:
    """Replace a file of the user's own, and keep its permissions."""
    with replacing(path, private=False) as file:
        apply_umask(file.fileno(), 0o666)
        with suppress(FileNotFoundError):
            os.fchmod(file.fileno(), stat.S_IMODE(path.stat().st_mode))
        file.write(data)


@contextmanager
def replacing(path: Path, *, private: bool = True, durable: bool = True) -> Iterator[IO[bytes]]:
    # Not by the process id: the node's threads may write one file at once.
    partial = path.with_name(f"{path.name}.{os.urandom(4).hex()}.partial")
    try:
        with open(partial, "xb", opener=for_owner_only if private else None) as file:
            yield file
            if durable:
                file.flush()
                os.fsync(file.fileno())
        partial.replace(path)
    except BaseException:
        with suppress(OSError):
            partial.unlink()
        raise


def for_owner_only(path: str, flags: int) -> int:
    """Open a file that only its owner may read. Pass it to `open` as the `opener`."""
    return os.open(path, flags, 0o600)


def kept(path: Path, kind: type[T]) -> T | None:
    """Read a file of the home's cache. Return None if it is missing or damaged."""
    with suppress(OSError, msgspec.DecodeError):
        return msgspec.json.decode(path.read_bytes(), type=kind)
    return None


def keep(path: Path, value: object) -> None:
    """Write a file of the home's cache, unsynced: losing one costs only time."""
    with suppress(OSError, UnicodeError):
        data = msgspec.json.encode(value)
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with replacing(path, durable=False) as file:
            file.write(data)


def kept_by_this_build(path: Path, kind: type[T]) -> T | None:
    """Read what `keep_for_this_build` wrote. Other code may have worked out something else."""
    found = kept(path, tuple[Build, kind])  # type: ignore[valid-type]
    return found[1] if found and found[0] == build() else None


def keep_for_this_build(path: Path, value: object) -> None:
    keep(path, (build(), value))
