"""Paths, settings, files, text and time. It knows nothing of memories."""
