"""The embedding model: which one, getting it, running it, and keeping its vectors."""
