"""The group of commands. Each is imported only when it is run."""

from collections.abc import Iterable, Mapping
from importlib import import_module
from typing import Any

import click

from lorebus.base.version import VERSION
from lorebus_services.cli.output import Output

MAX_SUMMARY_CHARS = 100


_SECTIONS = {
    "Memories": {
        "remember": "write",
        "recall": "read",
        "show": "read",
        "check": "check",
        "confirm": "write",
        "correct": "write",
        "pin": "write",
        "renew": "check",
        "forget": "write",
        "promote": "write",
        "list": "read",
        "conflicts": "conflicts",
        "resolve": "conflicts",
        "import": "imports",
        "export": "imports",
    },
    "The task at hand": {"task": "working", "offload": "working"},
    "Changes": {"review": "review", "learn": "learn"},
    "Agents": {"init": "init", "hook": "agents", "mcp": "agents"},
    "Teams": {"team": "team.group"},
    "The log": {
        "history": "log",
        "log": "log",
        "watch": "log",
        "replay": "repair",
        "undo": "repair",
        "backup": "repair",
        "restore": "repair",
        "move": "repair",
        "scrub": "repair",
    },
    "Analysis": {"sql": "sql", "stats": "analysis", "snapshot": "analysis"},
    "This machine": {
        "console": "console",
        "status": "machine",
        "doctor": "machine",
        "serve": "machine",
        "down": "machine",
        "demo": "machine",
        "completion": "machine",
    },
}
_MODULES = {name: module for section in _SECTIONS.values() for name, module in section.items()}


# What other tools call these. They are only suggested.
_SYNONYMS = {
    synonym: name
    for name, synonyms in {
        "remember": "add store save",
        "recall": "search find query ask",
        "show": "get view",
        "check": "verify",
        "correct": "edit update",
        "forget": "delete remove rm",
        "list": "ls",
        "init": "install setup",
        "down": "stop",
    }.items()
    for synonym in synonyms.split()
}


# A group of commands that lists them under headings, and helps with a name that it lacks.


class SectionedGroup(click.Group):
    def __init__(
        self,
        *,
        sections: Mapping[str, Iterable[str]],
        synonyms: Mapping[str, str] | None = None,
        **settings: Any,
    ) -> None:
        super().__init__(**settings)
        self._sections, self._synonyms = sections, synonyms or {}

    def list_commands(self, ctx: click.Context) -> list[str]:
        return [name for names in self._sections.values() for name in names]

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        name, names = args[0], self.list_commands(ctx)
        if name in names or name.startswith("-") or ctx.resilient_parsing:
            return super().resolve_command(ctx, args)
        if name != "help":
            ctx.fail(f"No such command {name!r}.{self._guess(name, names)}")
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

    def _guess(self, given: str, names: list[str]) -> str:
        from difflib import get_close_matches

        near = get_close_matches(given.lower(), [*names, *self._synonyms], n=1)
        return f" Did you mean '{self._synonyms.get(near[0], near[0])}'?" if near else ""


class _Commands(SectionedGroup):
    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _MODULES:
            return None
        module = import_module(f"lorebus_services.cli.commands.{_MODULES[cmd_name]}")
        commands = (each for each in vars(module).values() if isinstance(each, click.Command))
        return next(each for each in commands if each.name == cmd_name)

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0] in _SECTIONS["Analysis"] and not ctx.resilient_parsing:
            from lorebus.features.sql.process import start_ahead

            start_ahead()  # DuckDB loads there while the command loads here.
        return super().resolve_command(ctx, args)


def _show_version(ctx: click.Context, _: click.Parameter, wanted: bool) -> None:
    if wanted and not ctx.resilient_parsing:
        ctx.ensure_object(Output).result({"version": VERSION}, lambda: [f"lorebus {VERSION}"])
        ctx.exit()


@click.group(
    cls=_Commands,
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
