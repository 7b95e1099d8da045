"""Questions to the user. Where nobody can be asked, only --yes agrees."""

import sys

import click

from lorebus.errors import Refused
from lorebus_services.cli.output import Output, plain


def can_ask(output: Output) -> bool:
    return not output.as_json and sys.stdin is not None and sys.stdin.isatty()


def agrees(output: Output, question: str, *, default: bool = False) -> bool:
    output.end_bar()  # Or it would draw over the question and the answer.
    return click.confirm(plain(question), default=default, err=True)


def accepts(output: Output, offer: str) -> bool:
    """For what is harmless: Enter takes it, and Ctrl-C only turns it down."""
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
