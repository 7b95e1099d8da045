"""Words and globs, whether cited code supports a fact, and how two facts relate."""
