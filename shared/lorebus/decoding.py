"""Read the bytes of a file as editors and shells save it."""


def as_text(data: bytes) -> str:
    """UTF-8 with or without a BOM, or UTF-16. What is neither is replaced."""
    return data.decode("utf-16" if b"\0" in data[:4] else "utf-8-sig", errors="replace")
