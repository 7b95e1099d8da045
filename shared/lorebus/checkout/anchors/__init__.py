"""Capture what a citation points at, and find it again in another state of the repository.

Promises:

* No git history is needed, and no parser: comments, strings and indentation are all it knows.
* A file that this checkout has examined costs one read. Only code that is gone is searched for.
* Of lines that were not cited, only masks are hashed: see `privacy`.
* Nothing is read outside the root or in `.git`, and no secret is kept or shown.
* In doubt a citation does not hold, and the result says that it is not sure.
"""

from lorebus.checkout.anchors.builder import capture
from lorebus.checkout.anchors.commit_tree import CommitTree
from lorebus.checkout.anchors.disk import is_plain_path
from lorebus.checkout.anchors.located import COMMENT_EDITED, Located
from lorebus.checkout.anchors.locator import as_captured, locate, locate_all
from lorebus.checkout.anchors.privacy import cited_text, shown
from lorebus.checkout.anchors.source import Span
from lorebus.checkout.anchors.tree import File, Tree
from lorebus.checkout.anchors.values import shared_value
from lorebus.checkout.anchors.working_tree import WorkTree, prepare_for_captures

__all__ = [
    "COMMENT_EDITED",
    "CommitTree",
    "File",
    "Located",
    "Span",
    "Tree",
    "WorkTree",
    "as_captured",
    "capture",
    "cited_text",
    "is_plain_path",
    "locate",
    "locate_all",
    "prepare_for_captures",
    "shared_value",
    "shown",
]
