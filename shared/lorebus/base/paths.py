"""Where a home and its node's socket are. A hook imports this, so it does without pathlib."""

import os
import sys

# The shortest limit among the systems that we support (macOS) is 104.
MAX_SOCKET_PATH_BYTES = 100


def home_root(given: str | None = None) -> str:
    root = given or os.environ.get("LOREBUS_HOME")
    if not root and sys.platform == "darwin":
        root = "~/Library/Application Support/lorebus"
    root = root or f"{os.environ.get('XDG_DATA_HOME') or '~/.local/share'}/lorebus"
    return os.path.realpath(os.path.expanduser(root))


def socket_path(root: str) -> str:
    inside = f"{root}/run/node.sock"
    if len(os.fsencode(inside)) <= MAX_SOCKET_PATH_BYTES:
        return inside
    import hashlib

    # Not $TMPDIR: some agents clear the environment, and must still find the same node.
    return f"/tmp/lorebus-{os.getuid()}/{hashlib.sha256(os.fsencode(root)).hexdigest()[:24]}.sock"


def is_own(folder: str) -> bool:
    """Return whether this user owns the folder.

    Anyone may make a folder in /tmp, and listen there in our node's place.
    """
    return {os.stat(folder).st_uid, os.lstat(folder).st_uid} == {os.getuid()}
