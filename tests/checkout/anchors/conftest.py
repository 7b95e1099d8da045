from pathlib import Path

import pytest

from tests.checkout.anchors.sandbox import BILLING, Sandbox


@pytest.fixture
def box(tmp_path: Path) -> Sandbox:
    sandbox = Sandbox(tmp_path / "shop")
    sandbox.write("billing.py", BILLING)
    return sandbox
