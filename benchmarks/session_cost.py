"""What one session adds to the log, when its hooks tell it 120 memories.

The day's first session renews each memory with an event of its own, and is the base. The node holds
a report for two minutes, so a slow session is played by reading the log between its hooks.
"""

import asyncio
import os
import secrets
import subprocess
import sys
from functools import partial

from benchmarks.agent_speed import Run, hook
from benchmarks.scratch import git, make_repo, scratch_home, settings
from lorebus import BlockingLore, Draft
from lorebus.base.home import Home
from lorebus.checkout.git_dir import enable
from lorebus.log.link import Bus
from lorebus.log.subjects import stream_name
from lorebus.node_api.client import NodeClient
from lorebus.node_api.questions.status import GetNodeInfo

MEMORIES = 120
MEMORIES_PER_FILE = 5
MOST_BYTES = 12_000
# By how many reports a session is spread over.
SESSIONS = {"The day's first session": 1, "A quick one": 1, "One of 24 minutes": 12}


async def stream_size(home: Home, repo: str) -> tuple[int, int]:
    """Return the events and the bytes, as the server counts them."""
    node = NodeClient(home, notify=print, progress=print)
    bus = Bus.at((await node.ask(GetNodeInfo())).bus)
    try:
        state = (await (await bus.link()).api(f"STREAM.INFO.{stream_name(repo)}"))["state"]
        return state["messages"], state["bytes"]
    finally:
        node.close()
        await bus.close()


def play(run: Run, lore: BlockingLore, drafts: list[Draft], reports: int) -> None:
    session, paths = secrets.token_hex(18), [d.citations[0].split(":")[0] for d in drafts]
    said, files = hook(run, "SessionStart", session_id=session), list(dict.fromkeys(paths))
    for number, path in enumerate(files, 1):
        tool = {"tool_name": "Read", "tool_input": {"file_path": path}}
        said += hook(run, "PostToolUse", session_id=session, **tool)
        if number % (len(files) // reports) == 0:
            lore.position()
    used = lore.sql("FROM told WHERE session = ? AND how = 'recall'", parameters=[session]).rows
    if len(used) != len(drafts) or not all(each.fact.encode() in said for each in drafts):
        sys.exit(f"The session was not told every memory, or the log has {len(used)} of its uses.")


def main() -> bool:
    files, drafts = settings(MEMORIES, per_file=MEMORIES_PER_FILE)
    with scratch_home() as home:
        home.config.write_text("session_bytes = 200_000\n")
        repo = make_repo(home.root.parent / "repo", files)
        git(repo, "remote", "add", "origin", "https://example.com/acme/shop")
        enable(home, repo / ".git")
        env = os.environ | {"LOREBUS_HOME": str(home.root), "LOREBUS_HOOK_SECONDS": "60"}
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        run, added = partial(subprocess.Popen, cwd=repo, env=env, **pipes), []
        with BlockingLore(repo, home=home.root) as lore:
            list(lore.remember_each(drafts, dedupe=False))
            for name, reports in SESSIONS.items():
                before = asyncio.run(stream_size(home, lore.repo))
                play(run, lore, drafts, reports)
                after = asyncio.run(stream_size(home, lore.repo))
                added.append(after[1] - before[1])
                print(f"{name}: {after[0] - before[0]} events, {added[-1]:,} bytes")
    is_met = max(added[1:]) <= MOST_BYTES
    print(f"At most {MOST_BYTES:,} bytes after the first: {'met' if is_met else 'MISSED'}")
    return is_met


if __name__ == "__main__":
    sys.exit(not main())
