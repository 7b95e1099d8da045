"""Learn sync rules from the history: values that change together, and lists that mirror."""
