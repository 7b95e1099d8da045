"""Whom a memory is for."""

from typing import Literal

Scope = Literal["repo", "user", "session"]

# User memories have a log like a repository's, under this name. It is always on the local bus.
USER_LOG = "@user"
