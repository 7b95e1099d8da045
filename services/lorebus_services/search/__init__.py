"""Rank a repository's memories for a query and the files that a task touches."""
