"""Each coding agent: how to tell that it is installed, and what it needs in which file.

To add one:

1. Capture what the real client sends to each hook, and add it to `tests/agents/payloads.py`.
2. Describe its settings files and hook events as a `Client` here, and add its names to
   `agents/dialects.py`.
3. If its payload or its answer has a shape of its own, add that to `agents/hooks/payloads.py` and
   `agents/setup/checks.py`. If it asks users to trust a project, read their answer in
   `agents/setup/trust.py`.
4. List the instruction files that it loads by itself in
   `features/imports/instructions/clients.py`, and its settings files in `checkout/generated.py`.
   Its transcripts are read in `features/llm/transcript.py`.
5. Add it to `tests/e2e/clients/clients.py` and `docs/setup.md`, pin its package in
   `scripts/client_tests.py`, and run `python -m tests.contract.update`.
   `make test-clients ARGS="-k NAME"` drives the real program against a scripted model.
"""

import json
import shutil
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path

from lorebus_services.agents.setup.launcher import SERVER_SCRIPT, hook_command
from lorebus_services.agents.setup.parts import (
    Exclusion,
    JsonHooks,
    JsonServer,
    Part,
    ServerPart,
    TomlServer,
    WholeFile,
)

# Only a backstop: the hook gives up by itself long before.
HOOK_TIMEOUT_SECONDS = 10
# Codex warns at every start about a longer one.
CODEX_END_TIMEOUT_SECONDS = 3


@dataclass(frozen=True, kw_only=True)
class Client:
    name: str
    title: str
    programs: tuple[str, ...]
    # In the user's home. They give away an agent that lives in an editor, and is not on PATH.
    traces: tuple[str, ...]
    # Another program leaves those traces too, and these besides.
    false_traces: tuple[str, ...] = ()
    hooks: Part | None
    server: ServerPart
    extras: tuple[Part, ...] = ()
    # Where an earlier `init` wrote. The next one takes that out.
    former: tuple[Part, ...] = ()
    approvals: str

    @property
    def committed(self) -> tuple[Part, ...]:
        return (self.hooks, self.server) if self.hooks else (self.server,)

    @property
    def parts(self) -> tuple[Part, ...]:
        return (*self.committed, *self.extras)

    def is_installed(self) -> bool:
        has_traces = _in_home(self.traces) and not _in_home(self.false_traces)
        return any(map(shutil.which, self.programs)) or has_traces


def _in_home(patterns: tuple[str, ...]) -> bool:
    return any(any(Path.home().glob(pattern)) for pattern in patterns)


def _handlers(
    client: str, events: str, *, key: str = "command", guard: str = "", **limit: int
) -> dict[str, dict[str, object]]:
    """Build a hook handler for each event. List the start event first: `doctor` runs that."""
    return {
        event: {"type": "command", key: guard + hook_command(client, event), **limit}
        for event in events.split()
    }


def _plugin() -> str:
    source = files(__package__).joinpath("opencode.js").read_text(encoding="utf-8")
    source = source.replace('"@TIMEOUT_MS@"', str(1000 * HOOK_TIMEOUT_SECONDS))
    return source.replace('"@COMMAND@"', json.dumps(hook_command("opencode", '"$0"')))


_CODEX_EVENTS = "SessionStart SubagentStart UserPromptSubmit PostToolUse Stop PreCompact SessionEnd"
_CLAUDE_EVENTS = f"{_CODEX_EVENTS} PostToolUseFailure"
_COPILOT_EVENTS = (
    "sessionStart subagentStart userPromptSubmitted postToolUse preCompact agentStop sessionEnd "
    "postToolUseFailure"
)
_GEMINI_EVENTS = "SessionStart BeforeAgent AfterTool PreCompress AfterAgent SessionEnd"
_CURSOR_EVENTS = "sessionStart beforeSubmitPrompt postToolUse preCompact stop sessionEnd"

_SERVER = {"command": "sh", "args": ["-c", SERVER_SCRIPT]}
_SHARED_SERVER = JsonServer(".mcp.json", _SERVER)
# One set of events serves the CLI, VS Code and the cloud agent. A second set would fire twice.
_GITHUB_HOOKS = JsonHooks(
    ".github/hooks/lorebus.json",
    _handlers("copilot", _COPILOT_EVENTS, key="bash", timeoutSec=HOOK_TIMEOUT_SECONDS),
    grouped=False,
)

# Started in a subfolder, Claude Code loads only the root's local settings. The guard keeps these
# hooks from firing as well at the root, which is also where Copilot and Cursor would run them.
_CLAUDE_IN_SUBFOLDERS = JsonHooks(
    ".claude/settings.local.json",
    _handlers(
        "claude",
        _CLAUDE_EVENTS,
        guard='test -e "${CLAUDE_PROJECT_DIR:-.}/.git" || ',
        timeout=HOOK_TIMEOUT_SECONDS,
    ),
    what="hooks for sessions that start in a subfolder",
)

_CLAUDE = Client(
    name="claude",
    title="Claude Code",
    programs=("claude",),
    traces=(".claude", ".claude.json"),
    hooks=JsonHooks(
        ".claude/settings.json", _handlers("claude", _CLAUDE_EVENTS, timeout=HOOK_TIMEOUT_SECONDS)
    ),
    server=_SHARED_SERVER,
    extras=(
        _CLAUDE_IN_SUBFOLDERS,
        Exclusion(
            "info/exclude",
            _CLAUDE_IN_SUBFOLDERS.path,
            what="keeps those local settings out of commits",
            in_git_dir=True,
        ),
    ),
    approvals="Trust the folder, approve the lorebus server, then allow its tools. "
    "With -p, pass `--allowedTools mcp__lorebus`.",
)
_CODEX = Client(
    name="codex",
    title="Codex",
    programs=("codex",),
    traces=(".codex",),
    hooks=JsonHooks(
        ".codex/hooks.json",
        _handlers("codex", _CODEX_EVENTS, timeout=HOOK_TIMEOUT_SECONDS)
        | _handlers("codex", "SessionEnd", timeout=CODEX_END_TIMEOUT_SECONDS),
    ),
    server=TomlServer(".codex/config.toml", _SERVER),
    approvals='Trust the folder, then accept the hooks at "Hooks need review" or in /hooks. '
    "Until then `codex exec` skips them silently. Of the tools, only forget_memory asks.",
)
_COPILOT = Client(
    name="copilot",
    title="Copilot CLI",
    programs=("copilot",),
    traces=(".copilot",),
    hooks=_GITHUB_HOOKS,
    server=_SHARED_SERVER,
    approvals="Trust the folder; until then -p skips hooks and servers silently. "
    "Tools that write ask, unless you pass `--allow-tool lorebus`.",
)
_GEMINI = Client(
    name="gemini",
    title="Gemini CLI",
    programs=("gemini",),
    traces=(".gemini",),
    false_traces=(".gemini/antigravity*",),
    hooks=JsonHooks(
        ".gemini/settings.json",
        _handlers("gemini", _GEMINI_EVENTS, timeout=1000 * HOOK_TIMEOUT_SECONDS),
    ),
    server=JsonServer(".gemini/settings.json", _SERVER),
    approvals="Trust the folder, and allow the server's tools. It warns once about new hooks. "
    "Start it at the repository's root: in a subfolder it loads none of this.",
)
# What its hooks add is either dropped after one request, or passes for the user's own words.
_ANTIGRAVITY = Client(
    name="antigravity",
    title="Antigravity",
    programs=("agy", "antigravity"),
    traces=(".gemini/antigravity*",),
    hooks=None,
    server=JsonServer(".agents/mcp_config.json", _SERVER),
    approvals="Trust the workspace, and allow the server's tools. "
    "It gets no briefing or warnings, so its agent must call recall_memories.",
)
_CURSOR = Client(
    name="cursor",
    title="Cursor",
    programs=("cursor", "cursor-agent"),
    traces=(".cursor",),
    hooks=JsonHooks(
        ".cursor/hooks.json",
        _handlers("cursor", _CURSOR_EVENTS, timeout=HOOK_TIMEOUT_SECONDS),
        grouped=False,
    ),
    # Cursor does not promise to start a server in the workspace.
    server=JsonServer(
        ".cursor/mcp.json",
        _SERVER | {"args": ["-c", f'cd "$0" 2>/dev/null; {SERVER_SCRIPT}', "${workspaceFolder}"]},
    ),
    approvals="Trust the workspace, enable the lorebus server, then allow its tools.",
)
_VSCODE = Client(
    name="vscode",
    title="VS Code",
    programs=("code", "code-insiders"),
    traces=(".vscode*/extensions/github.copilot*",),
    hooks=_GITHUB_HOOKS,
    server=_SHARED_SERVER,
    former=(JsonServer(".vscode/mcp.json", {}, section="servers", what="former MCP server"),),
    approvals="Trust the workspace and the lorebus server, then allow its tools.",
)
_OPENCODE = Client(
    name="opencode",
    title="OpenCode",
    programs=("opencode",),
    traces=(".config/opencode", ".opencode"),
    hooks=WholeFile(".opencode/plugins/lorebus.js", _plugin(), what="plugin"),
    server=JsonServer(
        "opencode.json", {"type": "local", "command": ["sh", "-c", SERVER_SCRIPT]}, section="mcp"
    ),
    approvals="It asks for nothing.",
)

_ALL = (_CLAUDE, _CODEX, _COPILOT, _GEMINI, _ANTIGRAVITY, _CURSOR, _VSCODE, _OPENCODE)
CLIENTS = {client.name: client for client in _ALL}
