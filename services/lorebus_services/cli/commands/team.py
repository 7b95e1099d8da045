"""The group of commands for a team's members and its operator."""

import click

from lorebus_services.cli.commands import membership
from lorebus_services.cli.options import json_option


@click.group(commands=membership.COMMANDS)
@json_option
def team() -> None:
    """Share memories with a team, through one bus.

    \b
    Example:
        lorebus team join invitation.txt
    """
