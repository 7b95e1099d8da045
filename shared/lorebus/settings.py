"""What a user can set: in `config.toml` of the home, or in the environment, which wins."""

import os
import tomllib

import msgspec
from msgspec.structs import replace

from lorebus.errors import Unavailable
from lorebus.home import Home

DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"
DEFAULT_JUDGE = "cross-encoder/nli-deberta-v3-xsmall"


class Settings(msgspec.Struct, frozen=True):
    # A name on the Hugging Face hub, a folder, or "off".
    model: str = DEFAULT_MODEL
    # The model that tells duplicates from conflicts: a folder with its files, or "off".
    judge: str = DEFAULT_JUDGE
    # Whether an agent that did real work and stored nothing is reminded, once a session.
    remind: bool = True


def read_settings(home: Home) -> Settings:
    try:
        data = home.config.read_bytes()
        given = tomllib.loads(data.decode("utf-16" if b"\0" in data else "utf-8-sig"))
        settings = msgspec.convert(given, Settings)
    except FileNotFoundError:
        settings = Settings()
    except (OSError, ValueError, msgspec.ValidationError) as error:
        raise Unavailable(f"Cannot read {home.config}: {error}.\nMend or delete it.") from error
    return replace(
        settings,
        model=os.environ.get("LOREBUS_MODEL") or settings.model,
        judge=os.environ.get("LOREBUS_JUDGE") or settings.judge,
    )
