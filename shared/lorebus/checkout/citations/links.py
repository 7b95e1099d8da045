"""Read the file and the lines out of an address that points into this repository."""

import re
from typing import NamedTuple
from urllib.parse import parse_qs, unquote

from lorebus.base.text import pattern
from lorebus.checkout.citations.lines import RANGES
from lorebus.checkout.citations.paths import Resolver
from lorebus.checkout.remotes import normalise_remote

_MAX_REF_SEGMENTS = 5
_LOCAL = pattern(
    r"file:(?://(?:localhost)?(?=/|[a-z]:)|(?=/))|(?:vscode[\w-]*|cursor|windsurf)://file",
    re.IGNORECASE,
)
_VIEW = pattern(
    r"(?:/-)?/(?:blob|tree|blame|raw|edit|src)/(?:(?:branch|commit|tag|refs/heads|refs/tags)/)?",
    re.IGNORECASE,
)
_RAW = pattern(r"^https?://raw\.githubusercontent\.com/([^/]++/[^/]++)/", re.IGNORECASE)
_WEB = pattern(r"https?://", re.IGNORECASE)
_OTHER_SCHEME = pattern(r"[a-z][\w+-]++:(?!L?[0-9])", re.IGNORECASE)
_LINES = pattern(RANGES, re.IGNORECASE)
_PATH_AND_LINES = pattern(rf"((?:/?[a-z]:(?=[/\\]))?[^:]++):({RANGES})", re.IGNORECASE)
_REF_WITHOUT_SLASH = pattern(r"[0-9a-f]{7,64}|main|master|HEAD", re.IGNORECASE)


class Link(NamedTuple):
    path: str
    lines: str
    from_root: bool


def read_link(address: str, repo: str, resolver: Resolver) -> Link | None:
    """`address` is a URL or the target of a Markdown link. None means that it leads elsewhere."""
    address, _, fragment = address.partition("#")
    address, _, query = address.partition("?")
    lines = _fragment_lines(fragment)
    if local := _LOCAL.match(address):
        return _local(address[local.end() :], lines)
    if address.startswith(("github.com/", "gitlab.com/", "www.")):
        address = f"https://{address}"
    if _WEB.match(address):
        return _azure(address, query, repo) or _hosted(address, lines, repo, resolver)
    if not address or _OTHER_SCHEME.match(address):
        return None
    return _local(address, lines)


def _fragment_lines(fragment: str) -> str:
    if fragment.startswith("lines-"):  # Bitbucket writes a range with a colon.
        fragment = fragment.removeprefix("lines-").replace(":", "-")
    return fragment if _LINES.fullmatch(fragment) else ""


def _local(address: str, lines: str) -> Link | None:
    path = unquote(address)
    if found := _PATH_AND_LINES.fullmatch(path):
        path, lines = found[1], lines or found[2]
    return Link(path, lines, from_root=False) if path else None


def _hosted(address: str, lines: str, repo: str, resolver: Resolver) -> Link | None:
    address = _RAW.sub(r"https://github.com/\1/raw/", address)
    # The owner or the repository may itself be called `src` or `tree`.
    cuts = [cut for cut, character in enumerate(address[: len(repo) + 200]) if character == "/"]
    for cut in cuts[3:]:
        view = _VIEW.match(address, cut)
        if view and normalise_remote(address[:cut]).lower() == repo.lower():
            path = _after_ref(unquote(address[view.end() :]).strip("/"), resolver)
            return Link(path, lines, from_root=True) if path else None
    return None


def _after_ref(rest: str, resolver: Resolver) -> str:
    """A branch's name may hold slashes, so only the checkout knows where the path begins."""
    parts = rest.split("/", _MAX_REF_SEGMENTS)
    paths = ["/".join(parts[cut:]) for cut in range(1, len(parts))]
    if len(paths) < 2 or _REF_WITHOUT_SLASH.fullmatch(parts[0]):
        return paths[0] if paths else ""
    return next((path for path in paths if resolver.exists(path, from_root=True)), paths[0])


def _azure(address: str, query: str, repo: str) -> Link | None:
    if "/_git/" not in address or normalise_remote(address).lower() != repo.lower():
        return None
    fields = {name: values[0] for name, values in parse_qs(query).items()}
    path = fields.get("path", "").strip("/")
    lines = "-".join(fields[name] for name in ("line", "lineEnd") if name in fields)
    return Link(path, _fragment_lines(lines), from_root=True) if path else None
