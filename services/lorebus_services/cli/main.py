"""The `lorebus` command. This is the one place that turns a failure into a message and a status."""

import errno
import gc
import os
import re
import sys
from itertools import pairwise, takewhile
from typing import NoReturn

import click

from lorebus.errors import LorebusError, Refused
from lorebus_services.cli.app import app
from lorebus_services.cli.output import EXIT_COULD_NOT_RUN, EXIT_REFUSED, Output

EXIT_INTERRUPTED = 130
EXIT_PIPE_CLOSED = 141

# No option has a space in its name, so "--force is ignored" is a fact or a query.
_DASHED_SENTENCE = re.compile(r"-[^=\s]*\s")
_QUOTING = "Put a text with spaces in quotes, and repeat an option for each value. "


def main() -> NoReturn:
    if sys.getfilesystemencoding() == "ascii":  # No accented path or word could be read.
        os.execv(sys.executable, [sys.executable, "-X", "utf8", *sys.orig_argv[1:]])
    options = list(takewhile(lambda arg: arg != "--", sys.argv[1:]))
    asks_for_json = {"--json", "--format=json"} & {*options, *map("=".join, pairwise(options))}
    output = Output(as_json=bool(asks_for_json))
    try:
        status = _run(output)
        sys.stdout.flush()
    except OSError as error:
        if error.errno not in (errno.EPIPE, errno.ENOSPC):
            raise
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if error.errno == errno.ENOSPC:
            output.note("Error: The disk is full. Free some space, then try again.")
        status = EXIT_PIPE_CLOSED if error.errno == errno.EPIPE else EXIT_COULD_NOT_RUN
    gc.freeze()  # Or Python spends some 15 ms on its way out, looking for garbage.
    sys.exit(status)


def _run(output: Output) -> int:
    try:
        args = [f" {arg}" if _DASHED_SENTENCE.match(arg) else arg for arg in sys.argv[1:]]
        return int(app.main(args, prog_name="lorebus", standalone_mode=False, obj=output) or 0)
    except LorebusError as error:
        output.fail(str(error), refused=isinstance(error, Refused))
        return EXIT_REFUSED if isinstance(error, Refused) else EXIT_COULD_NOT_RUN
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        return error.exit_code
    except click.UsageError as error:
        output.fail(_explained(error), refused=True)
        return error.exit_code
    except click.Abort:
        output.fail("Interrupted. What was acknowledged before is stored.", refused=False)
        return EXIT_INTERRUPTED


def _explained(error: click.UsageError) -> str:
    cause, command = error.format_message(), error.ctx.command_path if error.ctx else "lorebus"
    advice = _QUOTING if cause.startswith("Got unexpected extra argument") else ""
    return f"{cause}\n{advice}See `{command} --help`."
