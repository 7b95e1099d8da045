"""The `lorebus` command: its table of commands, and `main`.

A command is imported only when it is run. This is the one place that turns a failure into a message
and an exit status.

To add a command, write it in a module of `cli/commands/` with an example in its help, and name it
in the table below. Add its row to `docs/commands.md`, and run `python -m tests.contract.update`.
"""

import errno
import gc
import os
import re
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from importlib import import_module
from itertools import pairwise, takewhile
from typing import Any, NoReturn, TextIO

import click

from lorebus.base.version import VERSION
from lorebus.errors import LorebusError, Unavailable
from lorebus_services.cli.output import EXIT_COULD_NOT_RUN, Output

MAX_SUMMARY_CHARS = 100


# For each heading of the help: its commands, each with its module in `cli.commands`.
Sections = Mapping[str, Mapping[str, str]]

_SECTIONS: Sections = {
    "Start with these": {
        "lint": "lint",
        "init": "init",
        "remember": "memories",
        "recall": "memories",
        "check": "upkeep",
        "review": "changes",
    },
    "Memories": {
        "show": "memories",
        "confirm": "memories",
        "correct": "memories",
        "pin": "memories",
        "renew": "upkeep",
        "forget": "memories",
        "promote": "memories",
        "list": "memories",
        "conflicts": "upkeep",
        "resolve": "upkeep",
        "learn": "changes",
        "import": "imports",
        "export": "imports",
    },
    "The task at hand": {"task": "working", "offload": "working"},
    "Agents": dict.fromkeys(("hook", "mcp", "briefing"), "agents"),
    "Teams": {"team": "team"},
    "The log": {
        "history": "log",
        "why": "log",
        "log": "log",
        "watch": "log",
        "replay": "log",
        "undo": "log",
        "backup": "log",
        "restore": "log",
        "move": "log",
        "scrub": "log",
    },
    "Analysis": {"sql": "analysis", "stats": "analysis", "snapshot": "analysis"},
    "This machine": {
        "console": "machine",
        "status": "machine",
        "doctor": "machine",
        "serve": "machine",
        "down": "machine",
        "demo": "machine",
        "completion": "machine",
    },
}


# What other tools call these. They are only suggested.
_SYNONYMS = {
    "remember": "add store save",
    "recall": "search find query ask",
    "show": "get view",
    "check": "verify",
    "correct": "edit update",
    "forget": "delete remove rm",
    "list": "ls",
    "init": "install setup",
    "down": "stop",
}

EXIT_INTERRUPTED = 130
EXIT_PIPE_CLOSED = 141

# No option has a space in its name, so "--force is ignored" is a fact or a query.
_DASHED_SENTENCE = re.compile(r"-[^=\s]*\s")
_QUOTING = "Put a text with spaces in quotes, and repeat an option for each value. "


def main(*, failure: BaseException | None = None) -> NoReturn:
    """Run the command, or only report the failure that its relay met."""
    if sys.getfilesystemencoding() == "ascii":  # No accented path or word could be read.
        os.execv(sys.executable, [sys.executable, "-X", "utf8", *sys.orig_argv[1:]])
    # Python has None for a stream that the shell has closed.
    sys.stdout, sys.stderr = (each or _nowhere() for each in (sys.stdout, sys.stderr))
    output = Output(as_json=asks_for_json(sys.argv[1:]))
    try:
        status = _run(output, failure)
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


def _nowhere() -> TextIO:
    return open(os.devnull, "w", encoding="utf-8")  # noqa: PTH123


def asks_for_json(args: Sequence[str]) -> bool:
    options = list(takewhile(lambda arg: arg != "--", args))
    return bool({"--json", "--format=json"} & {*options, *map("=".join, pairwise(options))})


def for_click(args: Sequence[str]) -> list[str]:
    return [f" {arg}" if _DASHED_SENTENCE.match(arg) else arg for arg in args]


def _run(output: Output, failure: BaseException | None) -> int:
    try:
        if failure:
            raise failure
        args = for_click(sys.argv[1:])
        return int(app.main(args, prog_name="lorebus", standalone_mode=False, obj=output) or 0)
    except LorebusError as error:
        return output.report(error)
    except FileNotFoundError:
        if _has_folder():
            raise
        return output.report(Unavailable("This folder was deleted.\nChange to one that exists."))
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        return error.exit_code
    except click.UsageError as error:
        output.fail(_explained(error), refused=True)
        return error.exit_code
    except (click.Abort, KeyboardInterrupt) as error:
        if not isinstance(error, click.Abort):
            click.echo(err=True)  # As click does, to leave the line with the ^C.
        output.fail("Interrupted. What was acknowledged before is stored.", refused=False)
        return EXIT_INTERRUPTED


def _has_folder() -> bool:
    with suppress(FileNotFoundError):
        return bool(os.getcwd())  # noqa: PTH109
    return False


def _explained(error: click.UsageError) -> str:
    cause, command = error.format_message(), error.ctx.command_path if error.ctx else "lorebus"
    advice = _QUOTING if cause.startswith("Got unexpected extra argument") else ""
    return f"{cause}\n{advice}See `{command} --help`."


class LazyGroup(click.Group):
    """Lists commands under headings, imports each on demand, and suggests one for a wrong name."""

    def __init__(
        self, *, sections: Sections, synonyms: Mapping[str, str] = {}, **settings: Any
    ) -> None:
        super().__init__(**settings)
        self._sections = sections
        self._modules = {
            name: module for part in sections.values() for name, module in part.items()
        }
        self._synonyms = {word: name for name, words in synonyms.items() for word in words.split()}

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:  # Click would exit with 1, which stands for a refusal.
            ctx.exit(EXIT_PIPE_CLOSED)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self._modules)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self._modules:
            return None
        module = import_module(f"lorebus_services.cli.commands.{self._modules[cmd_name]}")
        commands = (each for each in vars(module).values() if isinstance(each, click.Command))
        return next(each for each in commands if each.name == cmd_name)

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        name, names = args[0], self.list_commands(ctx)
        if name in _SECTIONS["Analysis"] and not (ctx.parent or ctx.resilient_parsing):
            from lorebus.features.sql.process import start_ahead

            start_ahead()  # DuckDB loads there while the command loads here.
        if name in names or name.startswith("-") or ctx.resilient_parsing:
            return super().resolve_command(ctx, args)
        if name != "help":
            from difflib import get_close_matches

            near = get_close_matches(name.lower(), [*names, *self._synonyms], n=1)
            guess = f" Did you mean '{self._synonyms.get(near[0], near[0])}'?" if near else ""
            ctx.fail(f"No such command {name!r}.{guess}")
        if not (topic := [each for each in args[1:] if not each.startswith("-")]):
            click.echo(ctx.get_help())
            ctx.exit()
        return self.resolve_command(ctx, [*topic, "--help"])

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, names in self._sections.items():
            commands = filter(None, (self.get_command(ctx, name) for name in names))
            with formatter.section(title):
                rows = [(str(c.name), c.get_short_help_str(MAX_SUMMARY_CHARS)) for c in commands]
                formatter.write_dl(rows)


def _show_version(ctx: click.Context, _: click.Parameter, wanted: bool) -> None:
    if wanted and not ctx.resilient_parsing:
        ctx.ensure_object(Output).result({"version": VERSION}, lambda: [f"lorebus {VERSION}"])
        ctx.exit()


@click.group(
    cls=LazyGroup,
    sections=_SECTIONS,
    synonyms=_SYNONYMS,
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.option("--json", is_flag=True, expose_value=False, hidden=True)
@click.option(
    "--version",
    is_flag=True,
    is_eager=True,
    expose_value=False,
    callback=_show_version,
    help="Show the version and exit.",
)
def app() -> None:
    """One memory for all of a team's coding agents, checked against the code before every use.

    \b
    Example:
        lorebus remember "Prices are integer cents." --cite src/cart.py:12
        lorebus recall prices
    """
