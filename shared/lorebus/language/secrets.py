"""Recognise secrets by the shape of their values.

A word such as "password" is never enough, and neither is a random-looking string, since hashes
and ids look alike. It takes a provider's own format, a literal in a place meant for a secret,
or a word that looks like a chosen password in a sentence about logging in.
Patterns are compiled on first use, and run only on text that holds a cheap sign of them. Each
consumes what it scanned or gives up within a bounded distance, so time grows with the text.
"""

import re
from binascii import a2b_base64
from collections.abc import Iterator
from itertools import pairwise

from lorebus.base.text import pattern

MASK = "[secret]"
_Found = tuple[int, int, str]  # Start, end and kind.

_PROVIDERS = {
    "a GitHub token": r"gh[pousr]_[A-Za-z0-9]{30,}|github_pat_(?=\w{0,30}[0-9A-Z])\w{36,}",
    "a GitLab token": r"(?:gl(?:pat|dt|rt|ptt|cbt|oas|soat|agent)-|GR1348941)[\w.-]{19,}\w",
    "an AWS access key id": r"A[KS]IA[A-Z0-9]{16}(?![A-Za-z0-9])",
    "a Slack token": r"(?:xox[abeoprs]|xapp)-[0-9]++-[\w-]{10,}",
    "a Slack webhook": r"hooks\.slack\.com/(?:services|workflows|triggers)/[\w/]{24,}",
    "a Discord webhook": r"discord(?:app)?\.com/api/webhooks/[0-9]++/[\w-]{40,}",
    "a Stripe key": r"[sr]k_(?:live|test)_[A-Za-z0-9]{16,}|whsec_[A-Za-z0-9+/]{24,}",
    "an Anthropic key": r"sk-ant-[a-z]{2,8}[0-9]{2}-[\w-]{20,}",
    "an OpenAI key": r"sk-(?:(?:proj|svcacct|admin)-[\w-]{20,}|[A-Za-z0-9]{32,})",
    "a Google key": r"AIza[\w-]{35,}|GOCSPX-[\w-]{24,}|ya29\.[\w.-]{30,}",
    "an npm token": r"npm_[A-Za-z0-9]{36,}",
    "a PyPI token": r"pypi-Ag[\w-]{40,}",
    "a Hugging Face token": r"(?:hf|api_org)_[A-Za-z0-9]{30,}",
    "a SendGrid key": r"SG\.[\w-]{16,32}+\.[\w-]{30,}",
    "a Twilio key": r"SK[0-9a-f]{32}(?![A-Za-z0-9])",
    "an Azure key": r"[\w~.]{3}[0-9]Q~[\w~.-]{31,}|[A-Za-z0-9]{52}JQQJ9[A-Za-z0-9]{20,}",
    "a NATS seed": r"S[UAONCX][A-Z2-7]{56}(?![A-Za-z0-9])",
    "a lorebus invitation": r"lorebus-invitation-[\w-]{40,}",
    "a Vault token": r"hv[sbr]\.[A-Za-z0-9][\w-]{23,}",
    "a Telegram token": r"[0-9]{8,10}:AA[\w-]{33,}",
    "an API token": (
        r"(?:do[por]_v1_|shp(?:at|ca|pa|ss)_|dapi|sbp_|sk-or-v1-)[0-9a-f]{32,}"
        r"|(?:gsk_|xai-|pplx-|r8_|lin_api_|ntn_|rubygems_)[A-Za-z0-9]{36,}"
        r"|(?:dckr_pat_|glsa_|sntry[su]_|ATATT3|PMAK-|sq0(?:atp|csp)-|tskey-)[\w=-]{22,}"
    ),
    "a JSON Web Token": r"(?<![-_])eyJ[\w-]{8,}+\.eyJ[\w-]{4,}+\.[\w-]{10,}",
    # How keys begin in base64, for a line that is cited without its PEM header.
    "a private key": (
        r"(?:MII[A-Za-z0-9+/]{3}IBA(?:AK|DAN)|MHcCAQEE|MIGHAgEAMB|MC4CAQAwBQYDK2V|b3BlbnNzaC1rZXk"
        r"|LS0tLS1CRUdJTiB(?:QUklW|SU0EgUFJJ|FQyBQUklW|PUEVOU1NI)|AGE-SECRET-KEY-1)[\w+/=]{20,}"
    ),
}
_TOKEN_START = r"(?:(?<![A-Za-z0-9])|(?<=\\[nrt])|(?<=%[0-9A-F]{2}))"
_ANY_PROVIDER = pattern(
    _TOKEN_START + "(?:" + "|".join(f"({p})" for p in _PROVIDERS.values()) + ")", re.ASCII
)
# No token of a provider is shorter, or holds another character.
_TOKEN_RUN = pattern(r"[\w+/=.:~-]{17,}", re.ASCII)
# Turns each character that a token may hold into "x", so that `in` finds a long run of them.
_TOKEN_BYTES = bytes(120 if chr(n).isalnum() or chr(n) in "_+/-" else 32 for n in range(256))
_PEM_MARKER = pattern(
    r"-{4,5} ?(BEGIN|END) [A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)? ?-{4,5}", re.ASCII
)
_PEM_GAP = r"(?:[\s\"'+,#*>]|\\++[nr]?|b(?=[\"'])){1,200}+"
_PEM_BODY = pattern(
    rf"[\w+/]{{16,}}+=*+(?:{_PEM_GAP}[\w+/]{{16,}}+=*+)*+(?:{_PEM_GAP}[\w+/]++=++)?", re.ASCII
)
_URL_LOGIN = pattern(
    r"://([^\s:/@\"'`<>]{0,200}+(?:@[\w.-]++(?=:[^\s/]{1,200}@))?)"
    r"(?::(?![0-9]++/)([^\s\"`<>]{1,200}?))?@(?![^\s/@\"'`,]*+@|\w{1,8}+/\w++@)([\w.-]*+)",
    re.ASCII,
)
_OTHER_LOGIN = pattern(
    r"(?:curl [^\n]{0,200}?(?:-u ?|--user[ =])[\"']?[\w.@-]{1,80}+:|mysql [^\n]{0,100}? -p[\"']?"
    r"|\w:(?=[^\s:]{1,100}@tcp\())([^\s\"'`]{1,100}?)(?=@tcp\(|[\s\"'`]|$)",
    re.ASCII,
)
_HEADER = pattern(
    r"(?i)\b(bearer|basic|(?<=: )token|(?<=[\"'])token) ++([\w+/~.-]{8,}+=*+)", re.ASCII
)
# A secret-sounding name, whatever gives it a value in code or in prose, and that value's start.
_NAMED = pattern(
    r"(?!(?<=[a-z])pass\b)"
    r"(?i:(?P<word>pass(?:word|wd|phrase)?|pwd|secret|token|credentials?|auth|key|(?<=[?&])sig)"
    r"(?:[_-]?(?:value|string|base(?:64)?|hex|b64|data|prod(?:uction)?|live|dev|staging|test|old"
    r"|new|default|v?[0-9]{1,4}+)){0,3})(?![\w-])[\"'`\]*]{0,3}+"
    r"(?P<gives>(?:: ?[\w.&\[\]| ]{1,30}?| string)?[ \t]{0,40}+(?::=|=>|[!=]==?|\??=)|[ \t]?[:：]|>"
    r"|(?<=[\"']),(?= ?[\"'])|\((?=[\"'])|(?<=\") value=|\r?\n[ \t]{1,80}+value:"
    r"|(?: (?:for|of|to|on|in)(?: [\w.'-]{1,30}+){1,4}?)? (?:is now|(?:is )?set to|is|was|to):?"
    r"(?= )|(?= ))(?:[ \t]{0,40}+|(?<=[=:])[ (]{0,4}+\r?\n[ \t]{0,80}+(?=[\"']))"
    r"(?:[bru]?[\"'`“‘](?P<quoted>[^\s\"'`”’]{4,200})|(?=(?P<bare>[^\s\"'`,;()\[\]<>]{4,200})))",
    re.ASCII,
)
_VALUE = {
    "quoted": pattern(r"[^\s\"'`”’]*+", re.ASCII),
    "bare": pattern(r"(?:[^\s\"'`,;()\[\]<>&]|&(?!\w{1,40}+=))*+", re.ASCII),
}
_NAME_SIGNS = ("key", "pass", "token", "auth", "secret", "pwd", "cred", "sig=")
_NAME_START = pattern(r"pass|pwd|secret|token|cred|auth|key|sig")
_SECRET_KEY = pattern(
    r"(?i)(?:api|access|secret|private|signing|encryption|master|license|account|client|app|auth"
    r"|hmac|subscription|service|admin|shared|jwt|aes|deploy|webhook)[ _.-]?$",
    re.ASCII,
)
_NOT_SECRET = pattern(
    r"(?i)(?:pub(?:lic|lishable)?(?:key)?|cache|idempotency|host|site|page|next|continuation"
    r"|hashed|websocket)[ _.-]?$",
    re.ASCII,
)
_CONNECTION = pattern(
    r"(?i)(?:server|data source|host|uid|user id|database|dsn)=[^;=\n]++;(?:.*;)? ?$", re.ASCII
)
_PLACEHOLDER = pattern(
    r"(?i)example|placeholder|redacted|your[_-]|change[_-]?me|x{6}|0{12}|\.\.\.|…|\*\*\*", re.ASCII
)
# A reference to the value, or what documentation writes in its place.
_STAND_IN = pattern(
    r"(?i:\$[{(]|[<\[{\\]|&lt;|%[(s]|%\w++%|[#%]\{|:\w++$|.*?(?:\$\{|\{\{|\{\w*+\}|dummy|fake|sample)"
    r"|(?:(?:my|the|some|super|top|db|app|api|user|admin|root|test|dev|new|old|bad|wrong)[_-]?)*+"
    r"(?:pass(?:word|wd|phrase)?|pwd?|secret|token|key|foo|bar|none|null|guest|postgres|x++|\*++)?"
    r"[_-]?(?:[0-9]|123[0-9]*+|here)?$|x-oauth-basic$)|\$(?:[A-Z_0-9]++|[a-z_][a-zA-Z_.:>-]*+)$",
    re.ASCII,
)
# Algorithms, versions, password hashes, addresses, paths, public keys and variables.
_TECHNICAL = pattern(
    r"(?i:sha-?(?:1|3|256|384|512)\b|md5\b|argon2|pbkdf2|base-?(?:32|58|64|85)|utf-?(?:8|16)|x\.?509"
    r"|latin-?1|aes-?(?:128|256)|[hre]s(?:256|512)|ed25519|oauth2|pkcs|iso-?8[68]|rfc-?[0-9]{3}|scram-"
    r"|v?[0-9]++\.[0-9]|\$(?:2[aby]\$|argon2|pbkdf2|[156]\$)|\w++://|arn:|\^\[|\(\?)"
    r"|[0-9]{1,3}[+-][a-z0-9]++(?:-|$)|\.{0,2}/[a-z]{3,}+/|MFkwEwYH|MIIBIjAN"
    r"|(?:[a-z]++[0-9]?_)++(?:key|token|secret|password)[a-z_]*+$",
    re.ASCII,
)
_VARIABLE = pattern(r"[*&@]?[A-Za-z_]\w*+(?:(?:\??\.|->|::)\w++)++|\w*_\w*+|[A-Za-z]++", re.ASCII)
_UUID = pattern(r"(?i)[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.ASCII)
_PLAIN_VALUE = pattern(r"[\w+/~.-]++=*+", re.ASCII)
_MIXED = pattern(r"[A-Za-z][\W_]*+[0-9]|[0-9][A-Za-z]|\w[!#$&*^@]+\w", re.ASCII)
_PIECE = pattern(r"[A-Z]?[a-z]++|[A-Z]+(?![a-z])|[0-9]++", re.ASCII)
_UNSPEAKABLE = pattern(r"(?i)[^aeiouy]{6}|^[^aeiouy]*+$|.[jqx][^aeiouptcly]|^.{1,2}$", re.ASCII)
_RARE = pattern(r"(?i)[jqxzvw]|[0-9][a-z]", re.ASCII)
# What a sentence that gives a password is about.
_LOGIN_SIGNS = (
    *("log", "sign", "pass", "pw", "pin", "cred", "auth", "user", "account", "admin", "root"),
    *("ssh", "connect", "unlock", "crypt", "sudo", "vpn", "wifi", "wi-fi"),
)
_PASSWORD_WORD = r"(?:pass(?:word|wd|phrase|code)|pwd?)"
_LOGIN_WORD = pattern(
    rf"(?i)(?<![\w./-])(?:{_PASSWORD_WORD}s?|(?:log|sign)(?:s|g?ed|g?ing)?(?: \w++)?[ -]?(?:in|on)"
    r"(?:to|s)?|cred(?:ential)?s?|authenticat\w++|user(?:name)?|account|admin|root|ssh|sudo"
    r"|vpn|wi-?fi"
    r"|connect(?:s|ing)?|unlock\w*+|(?:de|en)crypt(?:s|ed)?)(?![\w(=-]|\.\w)",
    re.ASCII,
)
# A word that stands by itself, or after `user:` or `user/`, and holds a digit or a symbol.
_ODD_WORD = pattern(
    r"(?<![^\s(])(?=[^\s(0-9@$]{0,90}+[0-9@$])"
    r"(?:[\"'`“‘]|\*\*)?+(?P<user>[A-Za-z][\w.@-]{1,40}+[:/])?"
    r"(?=[A-Za-z_.-]{0,40}+[0-9!@#$%&^])(?P<value>[\w!@#$%&*^?+.-]{4,64}?)"
    r"(?=(?:[\"'`”’]|\*\*)?[.,;)]{0,2}(?:\s|$))",
    re.ASCII,
)
_SENTENCE_END = pattern(r"[.!?] +(?=[A-Z])|\n\s*\n")
_LEADS_TO_VALUE = pattern(
    rf"(?i)(?:\b(?:with|enter|pass|{_PASSWORD_WORD}\b.* (?:is|now|to))|\w[`'\"]? /) $", re.ASCII
)
# Where hardly anything but a password can stand.
_BEFORE_PASSWORD = pattern(
    rf"(?i)(?:(?<![\w-]){_PASSWORD_WORD}(?: is|:| (?:\w++ ){{0,4}}?(?:changed|reset|rotated) to)?"
    r"|\b(?:log|sign|auth|ssh|connect)[^\n]{0,60} as \S{1,40} (?:with|using|/)"
    r"|\b(?:login|creds|credentials)(?: is| are|:) \S{1,40} /) $",
    re.ASCII,
)
_AFTER_PASSWORD = pattern(
    rf"(?i)[\"'`”’*]{{0,2}} (?:is|as) (?:the|its|your|our) (?:[\w-]++ ){{0,3}}?{_PASSWORD_WORD}"
    r"(?: (?:for|of|to|on|in)\b|[.,;]|$)",
    re.ASCII,
)
_BEFORE_PIN = pattern(r"\b(?:PIN|(?i:passcode|password))(?: (?:for|of)(?: \w++){1,3}?)?(?: is|:) $")
# Letters with a capital, a digit and a symbol, or with a symbol for a letter.
_CHOSEN = pattern(
    r"(?!\w++#[0-9]++$)(?=.*[A-Z!])(?=.*[a-z])(?=.*[0-9])(?=.*\w[!@#$%&*^])(?:.*?[A-Za-z]){3}"
    r"|[A-Za-z]++[@$][a-z$]++[!?]",
    re.ASCII,
)
# A word with a year or a count, or with other signs for letters. Names of things look so too.
_PERHAPS_CHOSEN = pattern(
    r"[A-Za-z][a-z]{3,}+[_.-]?(?:(?:19|20)[0-9]{2}|123[0-9]*+)$|[A-Za-z]++(?:[0134][a-z]++){2}"
    r"|[A-Za-z]{3,}+0[a-z]++[0-9]*+$|[A-Za-z]++[@#$][a-z$]*+[0-9]\w*+$",
    re.ASCII,
)
_WORDS_AND_NUMBER = pattern(
    r"[A-Za-z][a-z]{3,}+(?:-[a-z]++){0,4}[0-9]++[a-z]*+$|(?:[A-Za-z]++[0-9]++){2,}[A-Za-z]*+$",
    re.ASCII,
)
# Addresses, pinned versions, files, options, references, and products that end in a number.
_NO_PASSWORD = pattern(
    r"(?i)[-$@#%&*.]|.*(?:\.[a-z]{1,5}$|[0-9]\.[0-9x*]|@[v^]?[0-9]{1,2}$|@(?:host|server|db|node))"
    r"|(?-i:[a-z]{3,}+(?:@[a-z][\w-]*+|#[0-9]++)$)"
    r"|(?:auth0|office365|microsoft365|windows|(?:sql)?server|kerberos|python|psycopg|sqlite"
    r"|libssh|log4j|pkcs|saml|fido|socks|route53|ubuntu|postgres(?:ql)?|mysql|oracle)[0-9]*+!?$",
    re.ASCII,
)
_WITHIN_A_LINE = pattern(r"[^\n\r\v\f\x1c-\x1e\x85\u2028\u2029]++", re.ASCII)


def find_secret(text: str) -> str | None:
    """Name the kind of secret that `text` holds, such as "a GitHub token", and never its value."""
    return next((kind for _, _, kind in _secrets(text)), None)


def mask_secrets(text: str) -> str:
    """Replace each secret with `[secret]`. Every line stays where it was."""
    pieces: list[str] = []
    done = 0
    for start, end, _ in sorted(_secrets(text)):
        masked = _WITHIN_A_LINE.sub(MASK if start >= done else "", text[max(start, done) : end])
        pieces += text[done:start], masked
        done = max(done, end)
    return "".join(pieces) + text[done:]


def _secrets(text: str) -> Iterator[_Found]:
    lower = text.lower()
    if "private key" in lower:
        yield from _private_keys(text)
    if b"x" * 19 in text.encode("ascii", "replace").translate(_TOKEN_BYTES):
        yield from _provider_tokens(text)
    if "@" in text or "curl " in text or "mysql " in text:
        yield from _logins(text)
    if "bearer " in lower or "basic " in lower or "token " in lower:
        yield from _headers(text)
    if any(map(lower.__contains__, _NAME_SIGNS)):
        yield from _named_values(text)
    if any(map(lower.__contains__, _LOGIN_SIGNS)):
        yield from _passwords_in_prose(text)


def _provider_tokens(text: str) -> Iterator[_Found]:
    runs = _TOKEN_RUN.finditer(text)
    for found in (each for run in runs for each in _ANY_PROVIDER.finditer(text, *run.span())):
        start = found[0][:80]
        is_name = start.count("-") + start.count("_") > 3 and _is_wordy(start)
        if not is_name and not _PLACEHOLDER.search(start):
            yield *found.span(), list(_PROVIDERS)[(found.lastindex or 1) - 1]


def _private_keys(text: str) -> Iterator[_Found]:
    """Find the bodies of keys, even with one end cut off. A header alone gives nothing away."""
    for before, after in pairwise([None, *_PEM_MARKER.finditer(text), None]):
        begins, ends = before and before[1] == "BEGIN", after and after[1] == "END"
        start, end = before.end() if before else 0, after.start() if after else len(text)
        runs = [run for run in _PEM_BODY.finditer(text, start, end) if _is_body(run[0])]
        if runs and ends and (begins or end - runs[-1].end() < 100):
            first = runs[0 if begins else -1].start()
            yield first, first + len(text[first:end].rstrip()), "a private key"
        elif runs and begins and runs[0].start() - start < 200:
            yield *runs[0].span(), "a private key"


def _is_body(run: str) -> bool:
    return "_" not in run and bool(run.strip("xX\r\n ")) and not _is_wordy(run[:200])


def _logins(text: str) -> Iterator[_Found]:
    for found in _URL_LOGIN.finditer(text):
        user, password, host = found.groups()
        if password and password != user and not _is_stand_in(password):
            yield *found.span(2), "a password in a URL"
        if len(user) >= 20 and "sentry" not in host and _is_random(user):
            yield *found.span(1), "a token in a URL"
    if "@tcp(" in text or "curl " in text or "mysql " in text:
        logins = _OTHER_LOGIN.finditer(text)
        yield from ((*one.span(1), "a password") for one in logins if not _is_stand_in(one[1]))


def _headers(text: str) -> Iterator[_Found]:
    for found in _HEADER.finditer(text):
        value = found[2].rstrip(".")
        if _is_encoded_login(value) if found[1].lower() == "basic" else _is_random(value):
            yield found.start(2), found.start(2) + len(value), "an authorization header"


def _is_encoded_login(value: str) -> bool:
    try:
        user, _, password = a2b_base64(value + "==").decode("ascii").partition(":")
    except ValueError:
        return len(value) >= 20 and _is_random(value) and not _is_hex(value)
    return not _is_stand_in(password) or (len(user) >= 20 and _is_random(user))


def _named_values(text: str) -> Iterator[_Found]:
    # Trying the whole pattern at every position takes several times as long.
    lower = text.encode("ascii", "replace").lower().decode()  # Keeps each letter's position.
    position = 0
    while name := _NAME_START.search(lower, position):
        position = name.start() + 1
        if not (found := _NAMED.match(text, name.start())):
            continue
        # A harmless value may hold the next name, as in `auth: password=…`.
        position = start = found.start(found.lastgroup or 0)
        end = _end_of_value(found, start + 200)
        if kind := _kind_of_named(found, text[start:end].rstrip(".:}"), text[end : end + 1]):
            position = _end_of_value(found, len(text))
            yield start, position - (not found["quoted"] and text[position - 1] in ".}"), kind


def _end_of_value(found: re.Match[str], limit: int) -> int:
    form = "quoted" if found["quoted"] else "bare"
    value = _VALUE[form].match(found.string, found.start(form), limit)
    return value.end() if value else limit


def _kind_of_named(found: re.Match[str], value: str, after: str) -> str | None:
    word, before = found["word"].lower(), found.string[max(found.start() - 200, 0) : found.start()]
    if after in ("(", "[") or (found["quoted"] and after.isspace()):
        return None  # A call, a look-up or a sentence.
    if _is_stand_in(value) or _NOT_SECRET.search(before[-16:]):
        return None
    if word.startswith("p"):
        return "a password" if _is_password(found, value, before) else None
    is_secret_key = word == "secret" or (word == "key" and _SECRET_KEY.search(before[-16:]))
    is_plain = _PLAIN_VALUE.fullmatch(value) or word == "sig"
    if not (is_plain or (is_secret_key and (found["quoted"] or found["gives"] == "="))):
        return None
    if is_secret_key or word in ("token", "sig"):
        is_id = not is_secret_key and _UUID.fullmatch(value)
        kind = "a secret key" if is_secret_key else "a token"
        return kind if _is_random(value) and not is_id else None
    # Most keys are no secrets, and hashes are what they hold.
    return "a key" if len(value) >= 20 and _is_random(value) and not _is_hex(value) else None


def _is_password(found: re.Match[str], value: str, before: str) -> bool:
    """Whether a value is a password. People choose those, so a digit or a symbol will do."""
    if found["gives"] == "=" and ";" in before and _CONNECTION.search(before):
        return True
    is_verb = found["word"].lower() == "pass" and not before.endswith(("_", "."))
    is_given = found["gives"] not in ("", " to") or found["quoted"] or before.endswith("-")
    if is_verb or not is_given or (found["bare"] and _VARIABLE.fullmatch(value)):
        is_long = len(value) >= 16 or not value.isalpha()
        return is_long and _is_random(value) and not _is_hex(value)
    is_mixed = len(value) >= 7 and _MIXED.search(value)
    return not _TECHNICAL.match(value) and bool(is_mixed or _is_random(value))


def _passwords_in_prose(text: str) -> Iterator[_Found]:
    for found in _ODD_WORD.finditer(text):
        value, (start, end) = found["value"], found.span("value")
        before = text[max(found.start() - 120, 0) : found.start()]
        if value.isdigit():
            is_count = text[end : end + 1] == " " and not value.startswith("0")
            is_password = not is_count and bool(_BEFORE_PIN.search(before))
        else:
            is_password = len(value) >= 6 and _is_given(found, before, text[end : end + 80])
        if is_password and not _is_stand_in(value):
            yield start, end, "a password"


def _is_given(found: re.Match[str], before: str, after: str) -> bool:
    """Whether a sentence gives a word as a password.

    The less it looks like one, the more plainly the sentence must say so.
    """
    value = found["value"]
    if _TECHNICAL.match(value) or _NO_PASSWORD.match(value) or _is_hex(value):
        return False
    is_chosen, is_likely = _CHOSEN.match(value), _PERHAPS_CHOSEN.match(value)
    if not (is_chosen or is_likely or _WORDS_AND_NUMBER.match(value)):
        return False
    if _BEFORE_PASSWORD.search(before) or _AFTER_PASSWORD.match(after):
        return True
    if is_chosen or (is_likely and (found["user"] or _LEADS_TO_VALUE.search(before))):
        parts = _SENTENCE_END.split(before)[-1], found["user"] or "", _SENTENCE_END.split(after)[0]
        return bool(_LOGIN_WORD.search(" ".join(parts)))
    return False


def _is_stand_in(value: str) -> bool:
    return bool(_PLACEHOLDER.search(value[:80]) or _STAND_IN.match(value[:80]))


def _is_random(value: str) -> bool:
    if len(value) < 12 or len(set(value)) < 4 or value.isdigit() or not value.isascii():
        return False
    if _is_stand_in(value) or _TECHNICAL.match(value):
        return False
    return _is_hex(value) or not _is_wordy(value[:80])


def _is_hex(value: str) -> bool:
    return not value.lower().removeprefix("0x").strip("0123456789abcdef-")


def _is_wordy(value: str) -> bool:
    """Whether text reads as words: random text has short pieces, few vowels and rare letters."""
    pieces = _PIECE.findall(value)
    total = sum(map(len, pieces))
    if len(pieces) <= 2 + sum(map(value.count, "_-./:")) and total <= 5 * len(pieces):
        return True
    spoken = sum(len(piece) for piece in pieces if not _UNSPEAKABLE.search(piece))
    rare = len(_RARE.findall(value))
    return spoken >= 0.6 * total and total >= 3 * len(pieces) and rare <= 1 + total / 8
