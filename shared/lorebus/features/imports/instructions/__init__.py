"""Rules that are imported from instruction files, such as AGENTS.md, and follow them."""
