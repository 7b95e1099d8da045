"""The set-up for Copilot's cloud agent, which only an administrator can enter."""

import json
from collections.abc import Iterator

from lorebus_services.wiring.commands import SERVER_NAME

WORKFLOW = ".github/workflows/copilot-setup-steps.yml"

_SERVER = {"type": "local", "command": "lorebus", "args": ["mcp"], "tools": ["*"]}
_MCP = {"mcpServers": {SERVER_NAME: _SERVER}}
_STEPS = (
    "pipx install <where your team gets lorebus>",
    "lorebus init --yes --client copilot",
)

CLOUD_AGENT = {"mcp": _MCP, "workflow": WORKFLOW, "steps": _STEPS}


def cloud_agent_advice() -> Iterator[str]:
    yield "1. Commit .github/hooks/lorebus.json to the default branch."
    yield "2. In the repository's settings on GitHub, paste this as the agent's MCP configuration:"
    yield f"     {json.dumps(_MCP)}"
    yield f"3. In {WORKFLOW}, add after the checkout:"
    yield from (f"     - run: {step}" for step in _STEPS)
    yield "Its disk is discarded after each job, and with it what was stored only there."
