"""Serve coding agents: hooks and MCP tools in the node, their relays, and setting them up."""
