"""What an agent waits for, with the node running and 1,000 memories.

The hook is the whole process after a file is read, in a new session each time, so that it verifies
and injects that file's memories. `lorebus mcp` is timed from its start to its first recall result,
against memcite if `--memcite` names the bin folder of an environment that has it.
"""

import argparse
import json
import os
import secrets
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from benchmarks.scratch import LOREBUS, interleaved, judge, make_repo, scratch_home, settings
from lorebus import BlockingLore, Draft
from lorebus.enabling import enable

MEMORIES = 1_000
MEMORIES_PER_FILE = 5
HOOK_ROUNDS = 100
MCP_ROUNDS = 15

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


def call_tools(
    run: Run, command: list[str], calls: Sequence[tuple[str, dict[str, object]]]
) -> bytes:
    """Return the last result, as soon as it is there."""
    hello = {"protocolVersion": "2025-11-25", "capabilities": {}}
    hello |= {"clientInfo": {"name": "bench", "version": "1"}}
    messages = [
        {"id": 0, "method": "initialize", "params": hello},
        {"method": "notifications/initialized"},
        *(
            {"id": n, "method": "tools/call", "params": {"name": name, "arguments": arguments}}
            for n, (name, arguments) in enumerate(calls, 1)
        ),
    ]
    with run(command) as server:
        for message in messages:
            server.stdin.write(json.dumps({"jsonrpc": "2.0"} | message).encode() + b"\n")
            server.stdin.flush()
            answer = server.stdout.readline() if "id" in message else b""
        server.kill()
    return answer


def first_result(run: Run, command: list[str], tool: str, draft: Draft) -> None:
    if draft.fact.encode() not in call_tools(run, command, [(tool, {"query": name_in(draft)})]):
        sys.exit(f"{command[0]} did not find the memory.")


def name_in(draft: Draft) -> str:
    return draft.fact.split()[0]


def fill_memcite(run: Run, command: list[str], drafts: Sequence[Draft]) -> None:
    def added(draft: Draft) -> tuple[str, dict[str, object]]:
        path, line = draft.citations[0].split(":")
        lines = {"file_path": path, "lines_start": int(line), "lines_end": int(line)}
        return "memory_add", {"content": draft.fact, "evidence_type": "file"} | lines

    call_tools(run, command, list(map(added, drafts)))


def main(memcite: Path | None) -> bool:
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
        met = judge("A file hook against `python -c pass`", *took.values(), most=3)
        if memcite is None:
            return met
        theirs = [str(memcite / "am-mcp")]
        fill_memcite(run, theirs, drafts)
        took = interleaved(
            MCP_ROUNDS,
            lorebus=partial(first_result, run, [LOREBUS, "mcp"], "recall_memories", drafts[0]),
            memcite=partial(first_result, run, theirs, "memory_query", drafts[0]),
        )
        return judge("The first MCP recall against memcite's", *took.values(), most=1) and met


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--memcite", type=Path, metavar="BIN")
    sys.exit(not main(parser.parse_args().memcite))
