"""Refuse text that must not be stored: one that holds a secret, or is not Unicode."""

from lorebus.errors import Refused
from lorebus.language.secrets import find_secret


class SecretRefused(Refused):
    def __init__(self, where: str, kind: str) -> None:
        super().__init__(
            f"The {where} holds what looks like {kind}. Nothing was stored.\n"
            "Say where the secret is kept instead. If it is real and was shared, rotate it."
        )


def refuse_secret(where: str, text: str) -> None:
    if kind := find_secret(text):
        raise SecretRefused(where, kind)


def refuse_broken_text(where: str, text: str) -> None:
    try:
        text.encode()
    except UnicodeEncodeError as error:
        raise Refused(f"The {where} is not valid Unicode.\nSend it as UTF-8.") from error
