"""The example programs, run by Node.js in a checkout, as their reader would run them."""

import json
import os
import secrets
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path

from tests.support.needs import need
from tests.support.paths import ROOT
from tests.support.repos import LOREBUS, WAIT_SECONDS

EXAMPLES = ROOT / "examples" / "javascript"


def command(program, *args):
    need(shutil.which("node"), "This needs Node.js 18 or later.")
    need((EXAMPLES / "node_modules").is_dir(), "This needs the packages of `make examples`.")
    return ["node", str(EXAMPLES / program), *map(str, args)]


def _in(repo):
    path = f"{Path(LOREBUS).parent}{os.pathsep}{os.environ['PATH']}"
    return {"cwd": repo.root, "env": repo.env | {"PATH": path}, "encoding": "utf-8"}


def run(repo, program, *args):
    return subprocess.run(
        command(program, *args), capture_output=True, timeout=WAIT_SECONDS, **_in(repo)
    )


@contextmanager
def running(repo, program, *args):
    """Yield the file that it prints to. It is killed at the end, with no chance to tidy up."""
    output = repo.root.parent / f"printed-{secrets.token_hex(4)}.jsonl"
    with output.open("w") as file:
        process = subprocess.Popen(command(program, *args), stdout=file, **_in(repo))
    try:
        yield output
    finally:
        process.kill()
        process.wait()


def events_in(path):
    whole_lines = path.read_bytes().split(b"\n")[:-1] if path.exists() else []
    return [json.loads(line) for line in whole_lines]
