"""A hook knows its client by a short name. The log knows it by the name that it gives over MCP."""

_MCP_NAMES = {
    "claude": "claude-code",
    "codex": "codex-mcp-client",
    "copilot": "copilot-cli",
    "gemini": "gemini-cli-mcp-client",
    "cursor": "cursor-vscode",
    "vscode": "Visual Studio Code",
    "opencode": "opencode",
}
CLIENTS = tuple(_MCP_NAMES)


def agent_of(client: str) -> str:
    return _MCP_NAMES.get(client, client)


def client_of(agent: str) -> str | None:
    return next((client for client, name in _MCP_NAMES.items() if name == agent), None)
