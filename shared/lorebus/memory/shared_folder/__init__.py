"""Share memories through the repository, as one file each in `.lorebus/memories`."""
