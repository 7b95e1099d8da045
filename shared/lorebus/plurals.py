"""Numbers with their nouns."""


def count(number: int, one: str) -> str:
    many = one.removesuffix("y") + "ies" if one.endswith("ry") else one + "s"
    return f"{number:,} {one if number == 1 else many}"
