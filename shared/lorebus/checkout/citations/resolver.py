"""Find the file that a written path or a link means, as a path from the repository's root."""

import posixpath
import re
from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol
from urllib.parse import parse_qs, unquote

from lorebus.base.text import pattern
from lorebus.checkout.citations.spelling import RANGES
from lorebus.checkout.remotes import normalise_remote
from lorebus.errors import Refused
from lorebus.limits import MAX_PATH_CHARS

# A look-up may run git, so one call must not be able to ask for tens of thousands.
MAX_LOOKUPS = 2_000
_MAX_MATCHES_SHOWN = 10
_DRIVE = pattern(r"(?://[?.]/|/)?([a-z]):(?=/|$)", re.IGNORECASE)
_MOUNTED_DRIVE = pattern(r"(?:/mnt|/cygdrive)?/([a-z])(?=/)", re.IGNORECASE)
_UNPRINTABLE = pattern(r"[\x00-\x1f\x7f\ud800-\udfff]")
_PREFIX = pattern(r"^(?:[ab]/|@|[\u3040-\u9fff]++(?=[a-z]))(?=.)", re.IGNORECASE)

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


class Files(Protocol):
    """What the checkout holds. A call may be costly, so each question is asked once at most."""

    def has_entry(self, path: str) -> bool:
        """Whether a file, a folder or a link has this path: a link that leads out is no note."""

    def ending_with(self, suffix: str) -> Sequence[str]:
        """Return the files whose path ends with a slash and then `suffix`."""


class Resolver:
    """Resolves written paths. It never asks `files` about one that leaves the root."""

    def __init__(
        self,
        *,
        root: str,
        subfolder: str,
        files: Files,
        is_beside: Callable[[str], bool] | None = None,
    ) -> None:
        self.root = _with_slashes(root).rstrip("/")
        self._on_windows = self.root[1:2] == ":" or self.root.startswith("//")
        self._subfolder = subfolder.replace("\\", "/").strip("/")
        self._files, self._is_beside = files, is_beside
        self._exists: dict[str, bool] = {}
        self._ending_with: dict[str, Sequence[str]] = {}

    def resolve(self, written: str, *, from_root: bool = False) -> str:
        """Return the path that `written` means, or the likeliest if there is no such file."""
        _refuse_if_malformed(written)
        meanings = self._meanings(written, from_root=from_root)
        if not meanings:
            raise Refused(
                f"{written} lies outside the repository at {self.root or '/'}.\n"
                "Cite a file inside it, by its path from there."
            )
        if meanings[0] == ".":
            raise Refused(f"{written} is the whole repository.\nCite a file or a folder in it.")
        if from_root or _is_absolute(_with_slashes(written)):
            return meanings[0]
        found = next(filter(self._is_there, meanings), None) or self._only_match(written)
        return found or self._as_missing(written)

    def exists(self, written: str, *, from_root: bool = False) -> bool:
        if len(written) > MAX_PATH_CHARS or _UNPRINTABLE.search(written):
            return False
        return any(map(self._is_there, self._meanings(written, from_root=from_root)))

    def matches(self, written: str) -> Sequence[str]:
        """Return the files in any folder whose path ends as `written` does."""
        if not _may_be_a_tail(written) or _UNPRINTABLE.search(written):
            return ()
        suffix = posixpath.normpath(_with_slashes(written))
        if suffix not in self._ending_with:
            self._count_lookup()
            self._ending_with[suffix] = self._files.ending_with(suffix)
        return self._ending_with[suffix]

    def _meanings(self, written: str, *, from_root: bool) -> list[str]:
        """Return what `written` may mean inside the root, likeliest first."""
        path = _with_slashes(written)
        if _is_absolute(path):
            spellings = [path]
        elif ".." in path.split("/"):
            spellings = [f"{self.root}/{self._subfolder}/{path}", f"{self.root}/{path}"]
        else:
            folders = [""] if from_root else [self._subfolder, ""]
            names = [path] if from_root else [path, _without_prefix(path)]
            spellings = [f"{self.root}/{folder}/{name}" for name in names for folder in folders]
        inside = list(dict.fromkeys(filter(None, map(self._inside, spellings))))
        return inside or [each for each in map(posixpath.normpath, spellings) if self._beside(each)]

    def _beside(self, absolute: str) -> bool:
        if self._is_beside is None or not absolute.startswith("/"):
            return False
        if absolute not in self._exists:
            self._count_lookup()
            self._exists[absolute] = self._is_beside(absolute)
        return self._exists[absolute]

    def _as_missing(self, written: str) -> str:
        """Return a missing path as it was written, so that its writer knows it again."""
        bare = self._meanings(written.removeprefix("@"), from_root=True)
        return bare[0] if bare and bare[0] != "." else self._meanings(written, from_root=True)[0]

    def _inside(self, absolute: str) -> str | None:
        if self._on_windows and (mounted := _MOUNTED_DRIVE.match(absolute)):
            absolute = f"{mounted[1]}:{absolute[mounted.end() :]}"
        path = posixpath.normpath(absolute if self.root else "/" + absolute.lstrip("/"))
        head, tail = path[: len(self.root)], path[len(self.root) :]
        same = head.lower() == self.root.lower() if self._on_windows else head == self.root
        return (tail[1:] or ".") if same and tail[:1] in ("", "/") else None

    def _is_there(self, path: str) -> bool:
        if path not in self._exists:
            self._count_lookup()
            self._exists[path] = path != "." and self._files.has_entry(path)
        return self._exists[path]

    def _only_match(self, written: str) -> str | None:
        matches = sorted(self.matches(written) or self.matches(written.removeprefix("@")))
        if len(matches) > 1:
            more = len(matches) - _MAX_MATCHES_SHOWN
            shown = ", ".join(matches[:_MAX_MATCHES_SHOWN]) + f" and {more} more" * (more > 0)
            raise Refused(f"{written} could be any of {shown}.\nCite one by its whole path.")
        return matches[0] if matches else None

    def _count_lookup(self) -> None:
        if len(self._exists) + len(self._ending_with) >= MAX_LOOKUPS:
            raise Refused("The citations name too many paths.\nCite the few that show the fact.")


def _with_slashes(path: str) -> str:
    path = path.replace("\\", "/")
    drive = _DRIVE.match(path)
    return f"{drive[1].upper()}:{path[drive.end() :]}" if drive else path


def _is_absolute(path: str) -> bool:
    return path.startswith(("/", "~/")) or path[1:3] in (":/", ":")


def _may_be_a_tail(written: str) -> bool:
    path = _with_slashes(written)
    return (
        0 < len(path) <= MAX_PATH_CHARS and not _is_absolute(path) and ".." not in path.split("/")
    )


def _without_prefix(path: str) -> str:
    """Drop what a diff, a chat's file mention or a script without spaces puts before a path."""
    return _PREFIX.sub("", path)


def _refuse_if_malformed(written: str) -> None:
    if len(written) > MAX_PATH_CHARS:
        raise Refused(
            f"The path {written[:40]!r}… has {len(written):,} characters, and the limit is "
            f"{MAX_PATH_CHARS:,}.\nSeparate citations with commas."
        )
    if _UNPRINTABLE.search(written):
        raise Refused(f"The path {written!r} holds a control character.\nWrite it without.")


class Link(NamedTuple):
    path: str
    lines: str
    from_root: bool


def read_link(address: str, repo: str, resolver: Resolver) -> Link | None:
    """Read the file and lines of a URL or a Markdown target; None if it leads elsewhere."""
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
    """Return the path after a ref. Branch names may hold slashes, so the checkout decides."""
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
