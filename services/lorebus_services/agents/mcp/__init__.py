"""The MCP server: its tools, and the protocol that carries them."""
