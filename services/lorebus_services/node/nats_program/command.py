"""Run another program for a limited time, without handing it any of our streams."""

import os
import signal
import subprocess
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

MAX_COMPLAINT_CHARS = 500

_SETTINGS = {"LC_ALL": "C", "HOMEBREW_NO_AUTO_UPDATE": "1", "HOMEBREW_NO_ANALYTICS": "1"}


class StepFailed(Exception):
    """One way to get or run nats-server did not work. The message is a clause that says why."""


def output_of(
    command: Sequence[str | Path], *, timeout_seconds: float, folder: Path | None = None
) -> str:
    name = Path(command[0]).name
    with _start(command, folder) as process:
        try:
            output, complaints = process.communicate(timeout=timeout_seconds)
        except subprocess.TimeoutExpired as error:
            raise StepFailed(f"{name} did not finish within {timeout_seconds:g} s") from error
        finally:
            _kill_if_unfinished(process)
    if process.returncode != 0:
        raise StepFailed(f"{name} failed: {_gist(complaints) or f'status {process.returncode}'}")
    return output


def _start(command: Sequence[str | Path], folder: Path | None) -> subprocess.Popen[str]:
    try:
        return subprocess.Popen(
            command,
            cwd=folder,
            env=os.environ | _SETTINGS,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            errors="replace",
            start_new_session=True,
        )
    except OSError as error:
        raise StepFailed(f"{Path(command[0]).name} did not start: {error.strerror}") from error


def _kill_if_unfinished(process: subprocess.Popen[str]) -> None:
    # The whole group, because apt and Homebrew download through child processes.
    if process.returncode is None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)


def _gist(complaints: str) -> str:
    """Pick the line that names the cause: a full disk, else the first error, else the last line."""
    lines = [line.strip() for line in complaints.splitlines() if line.strip()]
    full_disk = [line for line in lines if "No space left" in line]
    errors = [line for line in lines if line.startswith(("E:", "Error:"))]
    return (full_disk or errors or lines[-1:] or [""])[0][:MAX_COMPLAINT_CHARS]
