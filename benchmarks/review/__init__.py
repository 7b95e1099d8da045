"""How many forgotten places the review catches in a real history, and how often it cries wolf."""
