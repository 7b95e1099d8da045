"""Events, memories and their rules. Pure: time, ids and git facts arrive as values."""
