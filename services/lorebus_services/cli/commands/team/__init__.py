"""`lorebus team`: what members run, and what the operator does."""
