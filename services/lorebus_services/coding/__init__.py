"""The coding adapter: hooks and MCP tools. They live in the node, behind thin relays."""
