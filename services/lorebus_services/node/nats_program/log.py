"""Read the end of a nats-server's log, which may have grown for years."""

import os
from contextlib import suppress
from pathlib import Path

TAIL_BYTES = 2**20
MAX_LAST_WORDS_CHARS = 300


def tail_of(log: Path) -> str:
    with suppress(OSError), log.open("rb") as file:
        file.seek(max(0, file.seek(0, os.SEEK_END) - TAIL_BYTES))
        return file.read().decode(errors="replace")
    return ""


def last_words(log: Path) -> str:
    return tail_of(log).strip().rpartition("\n")[2][:MAX_LAST_WORDS_CHARS] or "it wrote nothing"
