"""The group of commands for a team's members and its operator."""

import click

from lorebus_services.cli.app import SectionedGroup
from lorebus_services.cli.commands.team import grants, membership, servers
from lorebus_services.cli.options import json_option

_SECTIONS = {
    "For members": membership.COMMANDS,
    "For the operator: the bus": servers.COMMANDS,
    "For the operator: rights": grants.COMMANDS,
}


@click.group(
    cls=SectionedGroup,
    sections={title: [each.name for each in part] for title, part in _SECTIONS.items()},
    commands=[each for part in _SECTIONS.values() for each in part],
)
@json_option
def team() -> None:
    """Share memories with a team, through one bus.

    \b
    Example:
        lorebus team join invitation.txt
    """
