"""What the operator's commands share: the team's folder, and the report of a change."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
import msgspec

from lorebus_services.cli.options import json_option
from lorebus_services.cli.output import EXIT_REFUSED, Output, plain

if TYPE_CHECKING:
    from lorebus_services.team_admin.operator import Operator, Outcome

DEFAULT_FOLDER = "lorebus-team"


def operator_options(body: Callable[..., Any]) -> Callable[..., Any]:
    folder = click.option(
        "--dir",
        "root",
        type=click.Path(path_type=Path, readable=False),
        default=DEFAULT_FOLDER,
        envvar="LOREBUS_TEAM_DIR",
        show_envvar=True,
        show_default=True,
        help="The team's folder.",
    )
    return folder(json_option(click.pass_obj(body)))


def operator_in(root: Path) -> "Operator":
    from lorebus_services.team_admin.folder import TeamFolder
    from lorebus_services.team_admin.operator import Operator

    return Operator(TeamFolder(root))


def report(output: Output, outcome: "Outcome", *first: str, is_strict: bool = False) -> int:
    """An invitation is alone on stdout, so that it can be piped. Return the exit status."""
    fields = msgspec.to_builtins(outcome)
    applied = fields.pop("applied") or {}
    is_at_risk = applied.pop("is_at_risk", False)
    shown = [each.invitation for each in outcome.invited if each.invitation]
    if output.as_json:
        output.json(fields | applied | {"invitation": shown[0] if shown else None})
    else:
        output.lines(map(plain, (*first, *_told(outcome))), err=bool(shown))
        output.lines(shown)
    return EXIT_REFUSED if is_at_risk or (is_strict and applied["remains"]) else 0


def _told(outcome: "Outcome") -> Iterator[str]:
    for repo in outcome.added:
        yield f"Added {repo}."
        if "." not in repo.partition("/")[0]:
            yield "That name has no host, so each clone needs it as `git config lorebus.repo`."
    for each in outcome.changes:
        right = {"write": "may read and write", "read": "may read", None: "has no right on"}
        yield f"{each.user} {right[each.right]} {each.repo}."
    if applied := outcome.applied:
        yield from applied.remains or ["In effect on every server."]
    for invited in outcome.invited:
        where = f"is in {invited.path}" if invited.path else "is shown only this once"
        yield f"The invitation for {invited.user} {where}. Hand it over in private."
