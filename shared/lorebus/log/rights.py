"""What a team's bus refuses, in words that name the missing right."""

import shlex

from lorebus.errors import Refused
from lorebus.log.address import BusAddress


class Forbidden(Refused):
    """The bus will go on saying no until its operator changes something."""


class MayNotRead(Forbidden):
    pass


class MayNotWrite(Forbidden):
    pass


def login_refused(address: BusAddress) -> MayNotRead:
    return MayNotRead(
        f"{address.url} refused the login: {address.principal} has no read right on "
        f"{address.repo}, or these credentials are not valid.\n"
        f"Ask its operator for a new invitation, or to run: {_grant(address, 'read')}"
    )


def read_refused(address: BusAddress) -> MayNotRead:
    return MayNotRead(_lacks(address, "read"))


def write_refused(address: BusAddress) -> MayNotWrite:
    return MayNotWrite(_lacks(address, "write"))


def authorship_refused(address: BusAddress, author: str) -> MayNotWrite:
    return MayNotWrite(
        f"{address.principal} has no right to write as {author} at {address.url}.\n"
        "Only its operator may publish events under their first authors."
    )


def _lacks(address: BusAddress, right: str) -> str:
    return (
        f"{address.principal} has no {right} right on {address.repo} at {address.url}.\n"
        f"Ask its operator to run: {_grant(address, right)}"
    )


def _grant(address: BusAddress, right: str) -> str:
    return shlex.join(["lorebus", "team", "grant", address.principal, str(address.repo), right])
