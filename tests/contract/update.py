"""Rewrite the snapshots in `current/`: `python -m tests.contract.update`.

With `--release`, save what this version offers in a new folder named for it. Do that once for each
release. To break a released line on purpose, edit it by hand and give users an upgrade step.
"""

import argparse
import tempfile
from pathlib import Path

import lorebus
from tests.contract import anchors, command_line, printed, python_api, replay
from tests.contract.snapshots import CURRENT, HERE, write


def save_current(scratch):
    write(CURRENT / "help.txt", command_line.help_text())
    write(CURRENT / "tools.txt", command_line.tool_text())
    write(CURRENT / "anchors.jsonl", anchors.captured(scratch()))
    write(CURRENT / "digests.txt", replay.digests())


def save_release(scratch):
    folder = HERE / lorebus.__version__
    if folder.exists():
        raise SystemExit(f"{folder} exists, and a release is saved only once. Raise the version.")
    files = {
        "python.txt": python_api.python_api(),
        "limits.txt": python_api.limit_values(),
        "events.txt": python_api.events(),
        "options.txt": command_line.options(),
        "tools.txt": command_line.tools(),
        "views.txt": replay.views(scratch()),
        "anchors.jsonl": anchors.captured(scratch()),
        "json.txt": printed.without_a_node(scratch()),
        "json_with_node.txt": printed.with_a_node(scratch()),
    }
    files = {name: dict.fromkeys(lines) for name, lines in files.items()}
    folder.mkdir()
    for name, lines in files.items():
        write(folder / name, lines)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--release", action="store_true")
    save = save_release if parser.parse_args().release else save_current
    with tempfile.TemporaryDirectory() as root:
        save(lambda: Path(tempfile.mkdtemp(dir=root)))
