"""Give a repository one name, however its remote is spelt.

The name is stored and shown, so it never holds user info, a query or a fragment. Two
repositories that share a name would share their memories, so when in doubt names stay apart.
"""

import re
from urllib.parse import unquote

from lorebus.base.text import pattern

_HELPER = pattern(r"[A-Za-z][\w+.-]*::(?=[A-Za-z][\w+.-]*://|[^/:@]+@)")
_SCHEME = pattern(r"([A-Za-z][A-Za-z0-9+.-]*)://")
_DRIVE = pattern(r"/?([A-Za-z]):(?=[/\\]|$)")
_HOST = r"(?P<host>\[[^\]/]*\]|[^/:@?#\\]*)"
_URL = pattern(rf"{_HOST}(?::(?P<port>\d*))?(?P<path>[/?#:].*)?", re.DOTALL)
_SCP = pattern(rf"{_HOST}:(?P<path>.*)", re.DOTALL)
_AT_HOST = pattern(r"@(?=(?:[\w.-]++|\[[\w:.]++\])(?::\d*+)?/)")
_AT_DOMAIN = pattern(r"@[\w-]++(?:\.[A-Za-z][\w-]*+)++(?::\d*+)?/")
_CODECOMMIT = pattern(r"codecommit::([\w-]+)://(?:[^@/]*@)?([\w.-]+)")

_HOST_ALIASES = {
    "www.github.com": "github.com",
    "ssh.github.com": "github.com",
    "www.gitlab.com": "gitlab.com",
    "altssh.gitlab.com": "gitlab.com",
    "www.bitbucket.org": "bitbucket.org",
    "altssh.bitbucket.org": "bitbucket.org",
    "ssh.dev.azure.com": "dev.azure.com",
    "vs-ssh.visualstudio.com": "dev.azure.com",
}
# Any other server may keep `App` and `app` as two folders on its disk.
_HOSTS_THAT_IGNORE_CASE = frozenset(
    {"github.com", "gitlab.com", "bitbucket.org", "dev.azure.com", "codeberg.org", "gitea.com"}
)
_BITBUCKET_SERVER_SSH_PORT = "7999"


def normalise_remote(address: str) -> str:
    """Return a name such as `github.com/acme/shop`, or the path of a local remote."""
    address = address.strip()
    if found := _CODECOMMIT.match(address):
        return f"git-codecommit.{found[1]}.amazonaws.com/v1/repos/{found[2]}"
    if helper := _HELPER.match(address):
        address = address[helper.end() :]
    if scheme := _SCHEME.match(address):
        rest = address[scheme.end() :]
        return _file_url(rest) if scheme[1].lower() == "file" else _url(rest, scheme[1].lower())
    if _DRIVE.match(address) or address.startswith(("/", "\\")):
        return _local(address)
    return _scp(address)


def _ignores_case(host: str) -> bool:
    return host in _HOSTS_THAT_IGNORE_CASE or host.endswith(".ghe.com")


def _url(rest: str, scheme: str) -> str:
    user, rest = _split_user(rest)
    user = user if "ssh" in scheme else ""  # Over HTTP it may be a token.
    found = _URL.fullmatch(rest)
    if found is None:
        return _hosted("", _without_query(rest), user)
    path = _without_query(found["path"] or "").lstrip(":")
    if found["port"] == _BITBUCKET_SERVER_SSH_PORT and path.count("/") == 2:
        path = path.lower()
    return _hosted(found["host"], path, user)


def _scp(address: str) -> str:
    user, at, rest = address.partition("/")[0].rpartition("@")
    user, rest = user.partition(":")[0], address[len(user + at) :]
    found = _SCP.fullmatch(rest)
    if found is None:
        # A name that is normal already, or a relative path.
        host, _, path = _without_query(rest).partition("/")
        return _hosted(host, path, user) if "." in host.strip(".") else _local(rest)
    return _hosted(found["host"], _without_query(found["path"]), user)


def _split_user(rest: str) -> tuple[str, str]:
    """Cut off the user info, even where a password holds an unescaped `/`, `#` or `@`."""
    authority = re.split(r"[/?#]", rest, maxsplit=1)[0]
    is_whole = "@" in authority or not _ends_in_password(authority, rest)
    last_at = authority.rfind("@") if is_whole else -1
    if ":" in authority[: max(last_at, 0)] or not is_whole:
        last_at = max((found.start() for found in _AT_HOST.finditer(rest)), default=last_at)
    return rest[: max(last_at, 0)].partition(":")[0], rest[last_at + 1 :]


def _ends_in_password(authority: str, rest: str) -> bool:
    """Whether what looks like a host and port is a login, as in `pat:12/ab@example.com/app`."""
    host, colon, port = authority.partition(":")
    if not colon or host.startswith("["):
        return False
    if port.isdigit():
        return "." not in host and bool(_AT_DOMAIN.search(rest))
    return True


def _without_query(path: str) -> str:
    return path.partition("?")[0].partition("#")[0]


def _hosted(host: str, path: str, user: str) -> str:
    host = host.lower().rstrip(".")
    host = _HOST_ALIASES.get(host, host)
    parts = _without_dot_git([part for part in unquote(path).split("/") if part not in ("", ".")])
    if user and parts[:1] == ["~"]:
        parts[0] = f"~{user}"  # Each user's home is another folder.
    if host.endswith(".visualstudio.com"):
        host, parts = "dev.azure.com", [host.partition(".")[0], *parts]
    if host == "dev.azure.com":
        parts = _azure(parts)
    elif len(parts) == 3 and parts[0] == "scm" and not _ignores_case(host):
        parts = [part.lower() for part in parts[1:]]  # Bitbucket Server's prefix for HTTP.
    name = "/".join([host, *parts])
    return name.lower() if _ignores_case(host) else name


def _azure(parts: list[str]) -> list[str]:
    """Return organisation, project and repository, from any form that Azure DevOps takes."""
    if len(parts) == 4 and parts[0] == "v3" and "_git" not in parts:
        return parts[1:]
    if len(parts) > 1 and parts[1].lower() == "defaultcollection":
        parts = [parts[0], *parts[2:]]
    parts = [part for part in parts if part not in ("_git", "_ssh", "_optimized", "_full")]
    # The project is left out where it has the repository's name.
    return [*parts, parts[1]] if len(parts) == 2 else parts


def _without_dot_git(parts: list[str]) -> list[str]:
    if parts and parts[-1].lower() == ".git":
        parts = parts[:-1]
    if parts and parts[-1].lower().endswith(".git"):
        parts = [*parts[:-1], parts[-1][: -len(".git")]]
    return parts


def _file_url(rest: str) -> str:
    path = unquote(_without_query(rest))
    if path.startswith("/") or _DRIVE.match(path):
        return _local(path)
    host, _, path = path.partition("/")
    host = host.rpartition("@")[2]
    return _local(f"/{path}" if host.lower() == "localhost" else f"//{host}/{path}")


def _local(path: str) -> str:
    """Normalise a path. `shop` and `shop.git` may differ, so only a last `/.git` is dropped."""
    prefix = "/" if path.startswith("/") else ""
    if drive := _DRIVE.match(path):
        prefix, path = f"{drive[1].upper()}:/", path[drive.end() :].replace("\\", "/")
    elif path.startswith(("\\\\", "//")):
        prefix, path = "//", path.replace("\\", "/")
    parts: list[str] = []
    for part in path.split("/"):
        if part == ".." and parts and parts[-1] != "..":
            parts.pop()
        elif part not in ("", "."):
            parts.append(part)
    return prefix + "/".join(parts[:-1] if parts[-1:] == [".git"] else parts)
