"""What a text is about: its words, and how it relates to another."""
