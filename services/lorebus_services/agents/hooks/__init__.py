"""Bring memory to an agent at the moment that it matters."""
