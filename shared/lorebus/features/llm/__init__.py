"""The optional language model: how it is reached, what it is asked, and what is believed of it."""
