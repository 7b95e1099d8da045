"""Requests to the node, the client that sends them, and starting the node."""
