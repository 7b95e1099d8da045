"""Fold each repository's log into its view, and answer questions about it."""
