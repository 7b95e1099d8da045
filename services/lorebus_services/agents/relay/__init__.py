"""What runs in the agent's own processes: pass bytes to the node, and import next to nothing."""
