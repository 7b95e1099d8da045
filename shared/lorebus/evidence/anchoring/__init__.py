"""Capture what a citation points at, and find it again in another state of the repository."""

from lorebus.evidence.anchoring.first import (
    CommitTree,
    Located,
    Tree,
    WorkTree,
    capture,
    cited_text,
    locate,
    locate_all,
    shared_value,
)

__all__ = [
    "CommitTree",
    "Located",
    "Tree",
    "WorkTree",
    "capture",
    "cited_text",
    "locate",
    "locate_all",
    "shared_value",
]
