"""Read who should have which right: GitHub's list of collaborators, or lines of USER RIGHT."""

import json
import re
from collections.abc import Iterator
from typing import Any

from lorebus.errors import Refused
from lorebus_services.team_admin.roster import Right

MAX_SHOWN_CHARS = 80

_RIGHTS: dict[str, Right] = {
    **dict.fromkeys(("read", "pull", "triage"), "read"),
    **dict.fromkeys(("write", "push", "maintain", "admin"), "write"),
}
_HEADINGS = ("right", "rights", "role", "role_name", "permission", "permissions", "access")
_SPACE = re.compile(r"\s*")
_WHAT_TO_GIVE = "Give the output of `gh api repos/OWNER/NAME/collaborators`, or USER RIGHT lines."


def read_collaborators(text: str) -> dict[str, Right]:
    """Whoever is missing may lose their right, so anything doubtful refuses the whole list."""
    is_json = text.lstrip().startswith(("[", "{"))
    rights: dict[str, Right] = {}
    for name, right in _from_json(text) if is_json else _from_lines(text):
        if rights.setdefault(name.lower(), right) != right:
            raise Refused(f"The list gives {name} both read and write.\nKeep one.")
    if not rights:
        raise Refused(f"The list names nobody, so nothing was changed.\n{_WHAT_TO_GIVE}")
    return rights


def _from_json(text: str) -> Iterator[tuple[str, Right]]:
    try:
        entries = [entry for page in _pages(text) for entry in _flat(page)]
    except (ValueError, RecursionError) as error:
        raise Refused(f"The list is cut short or damaged: {error}.\n{_WHAT_TO_GIVE}") from None
    for entry in entries:
        match entry:
            case {"login": str(name), "permissions": {"push": bool(push), "pull": bool(pull)}}:
                if push or pull:
                    yield name, "write" if push else "read"
            case _:
                shown = json.dumps(entry)[:MAX_SHOWN_CHARS]
                raise Refused(f"This is no collaborator: {shown}\n{_WHAT_TO_GIVE}")


def _pages(text: str) -> Iterator[Any]:
    """`gh api --paginate` may print one array after another."""
    decoder, end = json.JSONDecoder(), 0
    while (space := _SPACE.match(text, end)) and space.end() < len(text):
        page, end = decoder.raw_decode(text, space.end())
        yield page


def _flat(value: Any) -> list[Any]:
    return [each for item in value for each in _flat(item)] if isinstance(value, list) else [value]


def _from_lines(text: str) -> Iterator[tuple[str, Right]]:
    for number, line in enumerate(text.splitlines(), start=1):
        words = re.findall(r'[^\s,;|"]+', line.partition("#")[0])
        if len(words) == 2 and (right := _RIGHTS.get(words[1].lower())):
            yield words[0], right
        elif words and not (len(words) == 2 and words[1].lower() in _HEADINGS):
            raise Refused(
                f"Line {number} is not a user and a right: {line[:MAX_SHOWN_CHARS]!r}\n"
                "Write it as USER read, or USER write."
            )
