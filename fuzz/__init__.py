"""Fuzz the parsers that lorebus has of its own: `python -m fuzz --help`."""
