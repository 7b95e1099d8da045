"""Recognise secrets by the shape of their values."""

import re

_TOKEN = re.compile(r"gh[pousr]_[A-Za-z0-9]{36,}")


def find_secret(text: str) -> str | None:
    return "a GitHub token" if _TOKEN.search(text) else None


def mask_secrets(text: str) -> str:
    return _TOKEN.sub("[secret]", text)
