"""A command's output and questions: one JSON object or text on stdout, and all else on stderr.

Where nobody can be asked, only --yes agrees.
"""

import io
import re
import sys
import threading
import time
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any, TextIO

import click
import msgspec

from lorebus.base.invocation import environment
from lorebus.errors import LorebusError, Refused

if TYPE_CHECKING:
    from rich.progress import Progress

EXIT_REFUSED = 1
EXIT_COULD_NOT_RUN = 3

# Quick work shows no bar. Where stderr is a file, long work says a line now and then.
BAR_DELAY_SECONDS = 0.4
LINE_INTERVAL_SECONDS = 5.0

# What a terminal would obey instead of showing, and what would reorder the text around it.
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


class Output:
    def __init__(
        self, *, as_json: bool = False, streams: tuple[TextIO, TextIO] | None = None
    ) -> None:
        self.as_json, self._streams = as_json, streams
        # What this command's JSON holds besides `error` when it is refused or cannot run.
        self.on_failure: dict[str, Any] = {}
        self._bar: Progress | None = None
        self._bar_lock = threading.Lock()
        self._started, self._next_line_at = time.monotonic(), dict[str, float]()
        if not streams and isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="backslashreplace")

    def result(self, value: object, for_people: Callable[[], Iterable[str]]) -> None:
        if self.as_json:
            self.json(value)
        else:
            self.lines(for_people())

    def json(self, value: object) -> None:
        self.end_bar()
        data = msgspec.json.encode(value, enc_hook=str)
        stdout = self._streams[0] if self._streams else sys.stdout
        stdout.buffer.write((plain_json(data) if stdout.isatty() else data) + b"\n")
        stdout.buffer.flush()

    def lines(self, lines: Iterable[str], *, err: bool = False) -> None:
        self.end_bar()
        if text := "".join(f"{line}\n" for line in lines):
            stream = self._streams[err] if self._streams else None
            click.echo(text, stream, nl=False, err=err, color=_colour_wish())

    def note(self, text: str) -> None:
        self.lines([plain(text)], err=True)

    def aside(self, text: str | None) -> None:
        """Print a note for people only, since the JSON holds it in a field."""
        if text and not self.as_json:
            self.note(text)

    def report(self, error: LorebusError) -> int:
        """Print a failure, and return its exit status."""
        self.fail(str(error), refused=isinstance(error, Refused))
        return EXIT_REFUSED if isinstance(error, Refused) else EXIT_COULD_NOT_RUN

    def fail(self, message: str, *, refused: bool) -> None:
        from lorebus.language.secrets import mask_secrets

        message = plain(mask_secrets(message))
        if not self.as_json:
            self.lines([f"{click.style('Error:', fg='red', bold=True)} {message}"], err=True)
        elif "outcome" in self.on_failure and not refused:
            self.json(self.on_failure | {"outcome": "failed", "error": message})
        else:
            self.json(self.on_failure | {"error": message})

    def progress(self, what: str, done: int, total: int) -> None:
        now = time.monotonic()
        if sys.stderr.isatty() and now - self._started > BAR_DELAY_SECONDS:
            self._move_bar(what, done, total)
        elif total and not self.as_json:
            # Timed from the start of this work, so a slow start of the node prints nothing.
            due = self._next_line_at.setdefault(what, now + LINE_INTERVAL_SECONDS)
            if now > due:
                self._next_line_at[what] = now + LINE_INTERVAL_SECONDS
                self.note(f"{what}: {done:,} of {total:,}")

    def _move_bar(self, what: str, done: int, total: int) -> None:
        with self._bar_lock:
            if self._bar is None:
                from rich.console import Console
                from rich.progress import Progress

                self._bar = Progress(console=Console(stderr=True), transient=True)
                self._bar.add_task(what, total=None)
                self._bar.start()
            if total:  # A wait with no known end leaves the bar of the work around it alone.
                task = self._bar.task_ids[0]
                self._bar.update(task, description=what, completed=done, total=total)

    def end_bar(self) -> None:
        with self._bar_lock:
            if self._bar:
                self._bar.stop()
            self._bar = None


def plain(text: str) -> str:
    """Escape what a terminal would obey, so that users' text stays text."""
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text)


def plain_json(data: bytes) -> bytes:
    """Escape the rest of what a terminal would obey. The JSON's value stays the same."""
    return _CONTROL.sub(lambda match: f"\\u{ord(match[0]):04x}", data.decode()).encode()


def _colour_wish() -> bool | None:
    if environment().get("NO_COLOR"):
        return False
    return True if environment().get("FORCE_COLOR") else None


def can_ask(output: Output) -> bool:
    return not output.as_json and sys.stdin is not None and sys.stdin.isatty()


def agrees(output: Output, question: str, *, default: bool = False) -> bool:
    output.end_bar()  # Or it would draw over the question and the answer.
    return click.confirm(plain(question), default=default, err=True)


def accepts(output: Output, offer: str) -> bool:
    """Offer something harmless: Enter takes it, and Ctrl-C only turns it down."""
    try:
        return agrees(output, f"\n{offer}", default=True)
    except click.Abort:
        return False


def require_consent(output: Output, question: str, *, yes: bool) -> None:
    if yes:
        return
    if not can_ask(output):
        raise Refused(f"{question} Nothing was changed.\nAdd --yes to agree.")
    if not agrees(output, question):
        raise Refused("Nothing was changed.")
