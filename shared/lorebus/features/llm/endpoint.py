"""Where the language model is. Only the user's own settings name it, and it has no default."""

import ipaddress
from contextlib import suppress
from urllib.parse import parse_qsl, urlsplit

from lorebus.base.home import Home
from lorebus.base.settings import read_llm_settings
from lorebus.errors import Unavailable
from lorebus.limits import MAX_LABEL_CHARS

AGENT_PREFIX = "llm:"
MAX_TIMEOUT_SECONDS = 86_400


class Endpoint:
    def __init__(self, home: Home) -> None:
        given = read_llm_settings(home)
        if given.url in ("", "off") or not given.model:
            raise Unavailable(
                "No language model is set, so nothing was sent anywhere.\n"
                "Set LOREBUS_LLM_URL to an OpenAI-compatible endpoint, LOREBUS_LLM_MODEL to a "
                "model there, and LOREBUS_LLM_KEY if it needs one. Or set llm_url, llm_model and "
                f"llm_key in {home.config}."
            )
        self.model, self.key = given.model, _checked_key(given.key)
        self.agent = f"{AGENT_PREFIX}{given.model}"[:MAX_LABEL_CHARS]
        self.timeout_seconds = _checked_seconds(given.timeout)
        address = urlsplit(_checked_url(given.url))
        path = address.path.rstrip("/").removesuffix("/chat/completions")
        self.base_url = f"{address.scheme}://{address.netloc}{path}"
        self.query = dict(parse_qsl(address.query))
        # All that messages show of the address: its path or query may hold a token.
        self.host = address.netloc
        self.is_local = _is_loopback(address.hostname or "")


def _checked_url(url: str) -> str:
    with suppress(ValueError):
        address = urlsplit(url)
        is_whole = address.scheme in ("http", "https") and address.hostname and address.port != 0
        if is_whole and url.isprintable() and " " not in url and "@" not in address.netloc:
            return url
    raise Unavailable(
        "The language model's address is not an http or https URL without a login.\n"
        "Set LOREBUS_LLM_URL, or llm_url, to one such as http://localhost:8080/v1."
    )


def _checked_key(key: str) -> str:
    if key.isascii() and key.isprintable():
        return key
    raise Unavailable(
        "The language model's key holds a line break or another character that no key has.\n"
        "Copy it again into LOREBUS_LLM_KEY, or llm_key."
    )


def _checked_seconds(given: float | str) -> float:
    with suppress(ValueError):
        if 0 < float(given) <= MAX_TIMEOUT_SECONDS:
            return float(given)
    raise Unavailable(
        f"The language model's time-out is not a number of seconds up to {MAX_TIMEOUT_SECONDS:,}.\n"
        "Set LOREBUS_LLM_TIMEOUT, or llm_timeout, to one such as 300."
    )


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
