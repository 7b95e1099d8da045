"""The programs built on the lorebus library: adapters, the projector and the node."""
