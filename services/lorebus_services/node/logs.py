"""The logs of a home: small, and free of secrets and of what people asked."""

import logging
import os
import shutil
import traceback
from contextlib import suppress
from pathlib import Path
from typing import Any

from lorebus.base.home import Home
from lorebus.language.secrets import mask_secrets

MAX_LOG_BYTES = 2 * 2**20
KEPT_LOGS = 3


class MaskingFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return mask_secrets(super().format(record))

    def formatException(self, ei: Any) -> str:  # noqa: N802
        """Give the place and the kind, but not the message, which may quote a prompt."""
        return "".join(traceback.format_tb(ei[2])) + getattr(ei[0], "__qualname__", "")


def start_logging() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(MaskingFormatter("%(asctime)s %(levelname)s %(message)s"))
    # Libraries quote what they were given, as asyncio does in a task's `repr`.
    handler.addFilter(_without_quotations)
    logging.basicConfig(level=logging.INFO, handlers=[handler])
    logging.raiseExceptions = False


def _without_quotations(record: logging.LogRecord) -> bool:
    if not record.name.startswith("lorebus"):
        first_line = str(record.msg).partition("\n")[0]
        record.msg, record.args = f"{record.name}: {first_line}", None
    return True


def rotate_logs(home: Home) -> None:
    for path in home.logs.glob("*.log"):
        with suppress(OSError):
            if path.stat().st_size > MAX_LOG_BYTES:
                _rotate(path)


def _rotate(path: Path) -> None:
    """Copy the log and then empty it, because its writer keeps it open."""
    for number in range(KEPT_LOGS - 1, 0, -1):
        with suppress(FileNotFoundError):
            Path(f"{path}.{number}").replace(f"{path}.{number + 1}")
    shutil.copyfile(path, f"{path}.1")
    os.truncate(path, 0)
