"""Programs that some tests need, and that a developer's machine may lack."""

import os

import pytest


def need(is_there, remedy):
    """Skip without it, unless this run has promised to have everything, as CI does."""
    if not is_there:
        (pytest.fail if os.environ.get("LOREBUS_TESTS_NEED_ALL") else pytest.skip)(remedy)
