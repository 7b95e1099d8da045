"""The meaning benchmark: recall, duplicates and conflicts, and planted memories."""
