"""A group of commands that lists them under headings, and helps with a name that it lacks."""

from collections.abc import Iterable, Mapping
from typing import Any

import click

MAX_SUMMARY_CHARS = 100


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
