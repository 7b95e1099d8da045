"""The group of commands for a team's members and its operator."""

import click

from lorebus_services.cli.commands import granting, membership, operating
from lorebus_services.cli.options import json_option

_SECTIONS = {
    "For members": membership.COMMANDS,
    "For the operator: the bus": operating.COMMANDS,
    "For the operator: rights": granting.COMMANDS,
}


class _Sections(click.Group):
    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, commands in _SECTIONS.items():
            with formatter.section(title):
                formatter.write_dl([(str(c.name), c.get_short_help_str(90)) for c in commands])


@click.group(cls=_Sections, commands=[each for part in _SECTIONS.values() for each in part])
@json_option
def team() -> None:
    """Share memories with a team, through one bus.

    \b
    Example:
        lorebus team join invitation.txt
    """
