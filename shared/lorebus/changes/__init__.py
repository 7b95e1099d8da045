"""A change to the code: what it does to memories, and what there is to learn from it."""
