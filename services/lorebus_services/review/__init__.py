"""The review adapter: a review's findings, in the forms that people and tools read."""
