"""The steps behind each method of `Lore`."""
