"""The build hook that writes the time of the build into a wheel, for `lorebus.base.version`."""

import os
import tempfile
import time
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class StampHook(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        self._folder = tempfile.TemporaryDirectory()
        if version == "editable":  # Its code changes after the build.
            return
        fixed_seconds = int(os.environ.get("SOURCE_DATE_EPOCH") or 0)
        stamp = Path(self._folder.name, "build.stamp")
        stamp.write_text(f"{fixed_seconds * 10**9 or time.time_ns()}\n")
        build_data["force_include"][str(stamp)] = "lorebus/base/build.stamp"

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self._folder.cleanup()
