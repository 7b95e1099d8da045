"""The commands. Each parses, calls the library once, and prints."""
