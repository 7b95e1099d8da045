"""Readers for what people already have: instruction files, other tools' stores, and exports.

They change no file and publish nothing. Parsers are loaded only when there is something to parse.
"""
