"""The group of commands for a team's members and its operator."""

import click

from lorebus_services.cli.commands.team import granting, membership, operating
from lorebus_services.cli.options import json_option
from lorebus_services.cli.sections import SectionedGroup

_SECTIONS = {
    "For members": membership.COMMANDS,
    "For the operator: the bus": operating.COMMANDS,
    "For the operator: rights": granting.COMMANDS,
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
