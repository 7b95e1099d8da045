"""Wire coding agents to lorebus, through the settings that each reads in a repository."""
