"""What is kept of cited code, so that it can be recognised later without git history."""

import msgspec


class Anchor(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    text: str = ""
