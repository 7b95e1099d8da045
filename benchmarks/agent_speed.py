"""How long an agent waits for a hook, with the node running and 1,000 memories.

The hook is the whole process after a file is read, in a new session each time, so that it verifies
and injects that file's memories. `benchmarks.peers` times the MCP tools.
"""

import json
import os
import secrets
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from functools import partial

from benchmarks.scratch import LOREBUS, interleaved, judge, make_repo, scratch_home, settings
from lorebus import BlockingLore, Draft
from lorebus.checkout.git_dir import enable

MEMORIES = 1_000
MEMORIES_PER_FILE = 5
HOOK_ROUNDS = 100

Run = Callable[..., "subprocess.Popen[bytes]"]


def hook(run: Run, event: str, **fields: object) -> bytes:
    payload = json.dumps({"hook_event_name": event} | fields).encode()
    return run([LOREBUS, "hook", "claude", event]).communicate(payload)[0]


def file_hook(run: Run, drafts: Sequence[Draft]) -> Callable[[], None]:
    """Each session is briefed beforehand, and reads a file that no other has read."""
    reads = []
    for draft in drafts[::MEMORIES_PER_FILE][:HOOK_ROUNDS]:
        reads.append((secrets.token_hex(8), draft))
        while not hook(run, "SessionStart", session_id=reads[-1][0]):
            time.sleep(1)

    def read() -> None:
        session, draft = reads.pop()
        tool = {"tool_name": "Read", "tool_input": {"file_path": draft.citations[0].split(":")[0]}}
        if draft.fact.encode() not in hook(run, "PostToolUse", session_id=session, **tool):
            sys.exit("The hook did not bring the file's memories.")

    return read


def main() -> bool:
    files, drafts = settings(MEMORIES, per_file=MEMORIES_PER_FILE)
    with scratch_home() as home:
        repo = make_repo(home.root.parent / "repo", files)
        enable(home, repo / ".git")
        with BlockingLore(repo, home=home.root) as lore:
            list(lore.remember_each(drafts, dedupe=False))
            while lore.status().view.unembedded:
                time.sleep(1)
        env = os.environ | {"LOREBUS_HOME": str(home.root), "HOME": str(home.root.parent)}
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        run = partial(subprocess.Popen, cwd=repo, env=env, **pipes)
        bare = lambda: run([sys.executable, "-c", "pass"]).communicate()  # noqa: E731
        took = interleaved(HOOK_ROUNDS, hook=file_hook(run, drafts), bare=bare)
        return judge("A file hook against `python -c pass`", *took.values(), most=3)


if __name__ == "__main__":
    sys.exit(not main())
