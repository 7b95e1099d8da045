"""Review a change with the memories, and learn sync rules from changes."""
