"""How a process reaches the view, which only the node opens."""
