"""Small files in the home's cache. Losing one costs only time, so none is synced."""

from contextlib import suppress
from pathlib import Path
from typing import TypeVar

import msgspec

from lorebus.saving import replacing

T = TypeVar("T")


def kept(path: Path, kind: type[T]) -> T | None:
    with suppress(OSError, msgspec.DecodeError):
        return msgspec.json.decode(path.read_bytes(), type=kind)
    return None


def keep(path: Path, value: object) -> None:
    with suppress(OSError, UnicodeError):
        data = msgspec.json.encode(value)
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with replacing(path, durable=False) as file:
            file.write(data)
