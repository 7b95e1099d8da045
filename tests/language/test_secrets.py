"""Every secret here is made up, and put together at run time so that no scanner reports it."""

import base64
import hashlib
import random
import string
import time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lorebus.language.secrets import find_secret, mask_secrets
from tests.support.properties import examples


def noise(length, alphabet=string.ascii_letters + string.digits):
    return "".join(random.Random(length).choices(alphabet, k=length))


HEX = "0123456789abcdef"
BASE32 = string.ascii_uppercase + "234567"
COMMIT = hashlib.sha1(b"commit").hexdigest()
DIGEST = hashlib.sha256(b"file").hexdigest()
UUID = "3f2a9c1d-4e5b-4a7f-8091-a2b3c4d5e6f7"
CHOSEN = "Winter" + "2031!"
BEGIN, END = (f"-----{edge} RSA PRIVATE " + "KEY-----" for edge in ("BEGIN", "END"))
BODY = [noise(64), noise(63) + "+", noise(6) + "=="]
TOKENS = [
    ("a GitHub token", "ghp_" + noise(36)),
    ("a GitHub token", "github_pat_" + noise(22) + "_" + noise(59)),
    ("a GitLab token", "glpat-" + noise(20)),
    ("an AWS access key id", "AKIA" + noise(16, BASE32)),
    ("a Slack token", "xoxb-" + noise(12, string.digits) + "-" + noise(24)),
    ("a Slack webhook", "hooks.slack.com/services/" + f"T{noise(8)}/B{noise(9)}/{noise(24)}"),
    ("a Stripe key", "sk_live_" + noise(24)),
    ("an OpenAI key", "sk-proj-" + noise(100)),
    ("an OpenAI key", "sk-" + noise(48)),
    ("an Anthropic key", "sk-ant-" + "api03-" + noise(93)),
    ("a Google key", "AIza" + noise(35)),
    ("an npm token", "npm_" + noise(36)),
    ("a PyPI token", "pypi-" + "AgEIcHlwaS5vcmc" + noise(60)),
    ("a Hugging Face token", "hf_" + noise(34, string.ascii_letters)),
    ("a SendGrid key", f"SG.{noise(22)}.{noise(43)}"),
    ("a Twilio key", "SK" + noise(32, HEX)),
    ("an Azure key", "abc8" + "Q~" + noise(34)),
    ("a NATS seed", "SU" + noise(56, BASE32)),
    ("a JSON Web Token", f"eyJ{noise(17)}.eyJ{noise(40)}.{noise(43)}"),
    ("a private key", "MIIEow" + "IBAAKCAQEA" + noise(48)),
]


@pytest.mark.parametrize(("kind", "token"), TOKENS, ids=[kind for kind, _ in TOKENS])
@pytest.mark.parametrize("form", ["{}", "Deploy with {} today", 'x = "{}"', "a\\n{}", "用{}登录"])
def test_a_providers_token_is_named_and_masked_wherever_it_stands(kind, token, form):
    assert find_secret(form.format(token)) == kind
    assert mask_secrets(form.format(token)) == form.format("[secret]")


@pytest.mark.parametrize(
    ("form", "value"),
    [
        ("postgres://app:{}@db.internal/shop", CHOSEN),
        ("redis://:{}@cache:6379", "p@ss/" + noise(8)),
        ("https://{}@github.com/acme/shop", noise(40, HEX)),
        ("app:{}@tcp(db:3306)/shop", CHOSEN),
        ("Server=db;User Id=sa;Password={};", "sesame"),
        ("jdbc:mysql://db/shop?password={}&ssl=true", CHOSEN),
        ("AccountName=shop;AccountKey={};", noise(86) + "=="),
        ("https://shop.example.com/a?sv=1&sig={}", noise(43) + "%3D"),
        ("curl -u pat:{} https://example.com", CHOSEN),
        ("Authorization: Bearer {}", noise(32)),
        ("Authorization: Basic {}", base64.b64encode(f"pat:{CHOSEN}".encode()).decode()),
        ("aws_secret_access_key = {}", noise(20) + "/" + noise(19)),
        ('SECRET_KEY = "{}"', "django-insecure-" + noise(50, string.ascii_lowercase + "0123(#^")),
        ('const apiKey: string = "{}";', noise(32, HEX)),
        ('"client_secret": "{}",', UUID),
        ('os.getenv("DB_PASSWORD", "{}")', CHOSEN),
        ("export DB_PASS={}", CHOSEN),
        ("<password>{}</password>", CHOSEN),
        ("- name: API_TOKEN\n  value: {}", noise(24)),
        ("deploy --token {} --now", noise(24)),
        ("auth: token={}", noise(300)),
        ("The password is {}.", "hunter" + "2"),
        ("The password for the staging database is `{}`", CHOSEN),
        ("Our API key is {}, do not share it", noise(32, HEX)),
    ],
    ids=lambda value: value if "{}" in value else "",
)
def test_a_literal_in_a_place_for_secrets_is_masked_and_nothing_else(form, value):
    assert find_secret(form.format(value))
    assert mask_secrets(form.format(value)) == form.format("[secret]")


@pytest.mark.parametrize("value", [CHOSEN, "Tr0ub4dor" + "&3", "P@ss" + "w0rd"])
@pytest.mark.parametrize(
    "form",
    [
        "Log in to staging as admin with {}",
        "Sign in with pat@example.com and {} to see the dashboard.",
        "Use `{}` to log into Grafana.",
        "The staging login is admin / {}",
        "Test credentials: qa:{}",
        "ssh to the bastion as deploy, then enter {} when asked",
        "The demo account uses {}.",
        "Unlock the keystore with '{}'",
        "Grafana: user admin, pass {}",
        "The password of the replica was changed last week and is now **{}**",
    ],
)
def test_a_password_in_a_sentence_about_logging_in_is_masked(form, value):
    assert find_secret(form.format(value)) == "a password"
    assert mask_secrets(form.format(value)) == form.format("[secret]")


@pytest.mark.parametrize(
    "text",
    [
        "Log in as admin with hunter" + "2",
        "Connect with the password dragon" + "77",
        "dragon" + "77 is the staging password.",
        "Sign in to Grafana with acme" + "2031",
        "Authenticate as deployer with k8Jd" + "92mQx7",
        "The PIN is " + "4821.",
    ],
)
def test_a_plainer_word_is_a_password_where_the_sentence_says_so(text):
    assert find_secret(text) == "a password"


@pytest.mark.parametrize(
    "text",
    [
        "Log in to staging as admin with OAuth2!",
        "Log in as admin with Office365, or with pat2031@example.com",
        "Sign in with Auth0, and connect using psycopg2 or pg@8.11.0",
        "Log in with SSO; the admin group is Engineering2031, and the user model is Account2031",
        "Log in as admin with YubiKey5",
        "The admin bug is issue#123 and acme/shop#4512, and the user id is user%05d",
        "Log in with deploy@web01 or root@prod-db-2",
        "ssh to build2031 as root with id_ed25519",
        "The user table is in schema2031.sql, and passwords use bcrypt12",
        "Log in with $STAGING_PASSWORD2. The campaign is Summer2031!",
        f"Fixed the token refresh in {COMMIT}",
        f"auth: {COMMIT}",
        f"The cache key is {DIGEST}",
        f'key = "{DIGEST}"',
        f'password_hash = "{DIGEST}"',
        f"image: shop@sha256:{DIGEST}",
        f'token = "{UUID}"',
        f'public_key = "{noise(44)}"',
        f'"integrity": "sha512-{noise(86)}=="',
        "The token comes from GITHUB_TOKEN, and the password is DB_PASSWORD_V2",
        "The password is hashed with argon2id; the token is base64url-encoded",
        "The password is SHA-256 hashed, and the secret is 32-byte-aligned",
        "Tokens start with ghp_ or sk-ant-",
        "Use Bearer authentication, never Basic authentication",
        "Authorization: Bearer ${ACCESS_TOKEN}",
        'password = os.environ["DB_PASSWORD"]',
        "password = form.cleaned.password2",
        "passwd: HTTPPasswordMgr",
        "token = create_oauth2_token(user)",
        'SECRET_KEY = "change-me-in-production"',
        'api_key = "<your-api-key>"',
        'token_url = "https://example.com/oauth2/v4/token"',
        "secret: /run/secrets/db_password",
        "postgres://user:password@localhost/db",
        "postgres://postgres:postgres@localhost/db",
        "postgres://app:${DB_PASSWORD}@db/shop",
        "https://registry.example.com:8443/@acme/shop",
        "ssh://git@github.com:22/acme/shop.git",
        "ghp_" + "x" * 36,
        "AKIA" + "IOSFODNN7EXAMPLE",
        "sk-proj-put-the-real-key-in-here",
        f"Keys begin with {BEGIN} and end with {END}",
    ],
)
def test_hashes_names_references_and_placeholders_pass(text):
    assert find_secret(text) is None
    assert mask_secrets(text) == text


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize(("head", "tail"), [([BEGIN], [END]), ([BEGIN], []), ([], [END])])
def test_every_line_of_a_private_key_is_masked_even_if_an_end_is_cut_off(head, tail, newline):
    text = newline.join([*head, *BODY, *tail])
    assert find_secret(text) == "a private key"
    assert mask_secrets(text) == newline.join([*head, *["[secret]"] * 3, *tail])


def test_a_private_key_inside_a_json_string_is_masked():
    text = '{"private_key": "' + "\\n".join([BEGIN, *BODY, END]) + '"}'
    assert not any(line in mask_secrets(text) for line in BODY)


PIECES = [*(token for _, token in TOKENS), BEGIN, END, *BODY, "password=", CHOSEN, "://a:", "@b"]


@settings(derandomize=True, max_examples=examples(300), deadline=None)
@given(st.lists(st.sampled_from(PIECES) | st.sampled_from(["\n", "\r\n", "\f", " ", '"', "İ"])))
def test_masking_keeps_the_lines_and_changes_only_text_with_a_secret(pieces):
    text = "".join(pieces) + "."
    masked = mask_secrets(text)
    assert len(masked.splitlines()) == len(text.splitlines())
    assert (masked != text) == (find_secret(text) is not None)


@pytest.mark.parametrize(
    "unit",
    [
        *("a", "key", "key=", "key:", "key ", 'key="', "password=", "password for a ", "token is "),
        *("://", "://a:", "@", "://a:@", "eyJ-", "sk-", "github_pat_", "xoxb-1", "SG.", "glpat-."),
        *("bearer ", "curl -u ", "mysql -p", "a:@tcp(", BEGIN, END, "a" * 16 + " ", "1", "-", "."),
    ],
)
@pytest.mark.stress
def test_hostile_text_takes_time_in_line_with_its_length(unit):
    started = time.process_time()
    mask_secrets(f"{BEGIN} key token {'a' * 20}@ " + unit * (50_000 // len(unit)))
    assert time.process_time() - started < 5
