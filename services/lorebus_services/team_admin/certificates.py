"""The team's private certificate authority, and what it issues to the servers."""

import ssl
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address
from pathlib import Path
from typing import NamedTuple

from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.asymmetric.types import PrivateKeyTypes
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from lorebus.errors import Refused
from lorebus_services.team_admin.folder import read_text

AUTHORITY_DAYS = 20 * 365
# The longest that Apple's systems accept.
SERVER_DAYS = 824
CLOCK_SKEW = timedelta(days=1)

_PEM = serialization.Encoding.PEM


class KeyPair(NamedTuple):
    """A certificate and its key, as PEM."""

    certificate: bytes
    key: bytes


def new_authority() -> KeyPair:
    key, name = ec.generate_private_key(ec.SECP256R1()), _name("lorebus team authority")
    builder = (
        _builder(name, name, key, AUTHORITY_DAYS)
        .add_extension(x509.BasicConstraints(ca=True, path_length=0), critical=True)
        .add_extension(_key_usage(signs_certificates=True), critical=True)
    )
    return KeyPair(builder.sign(key, hashes.SHA256()).public_bytes(_PEM), _key_pem(key))


def issue(authority: KeyPair, server: str, hosts: Iterable[str]) -> KeyPair:
    """Issue a server's certificate. It serves a client too, since both ends of a route show one."""
    signer = serialization.load_pem_private_key(authority.key, password=None)
    assert isinstance(signer, ec.EllipticCurvePrivateKey)
    issuer = x509.load_pem_x509_certificate(authority.certificate).subject
    key = ec.generate_private_key(ec.SECP256R1())
    uses = [ExtendedKeyUsageOID.SERVER_AUTH, ExtendedKeyUsageOID.CLIENT_AUTH]
    signed_by = x509.AuthorityKeyIdentifier.from_issuer_public_key(signer.public_key())
    builder = (
        _builder(_name(server), issuer, key, SERVER_DAYS)
        .add_extension(x509.BasicConstraints(ca=False, path_length=None), critical=True)
        .add_extension(_key_usage(signs_certificates=False), critical=True)
        .add_extension(x509.ExtendedKeyUsage(uses), critical=False)
        .add_extension(signed_by, critical=False)
        .add_extension(x509.SubjectAlternativeName(map(_alias, hosts)), critical=False)
    )
    return KeyPair(builder.sign(signer, hashes.SHA256()).public_bytes(_PEM), _key_pem(key))


def expiry_of(certificate: bytes) -> datetime:
    return x509.load_pem_x509_certificate(certificate).not_valid_after_utc


def read_certificates(path: Path) -> bytes:
    """Read only the certificates, so that a key in the same file goes no further."""
    try:
        found = x509.load_pem_x509_certificates(read_text(path).encode())
    except ValueError:
        raise Refused(f"{path} holds no certificate.\nGive one as PEM.") from None
    return b"".join(each.public_bytes(_PEM) for each in found)


def read_key(path: Path) -> bytes:
    try:
        return _key_pem(serialization.load_pem_private_key(read_text(path).encode(), None))
    except (ValueError, TypeError, UnsupportedAlgorithm):
        raise Refused(f"{path} holds no key.\nGive one as PEM, with no passphrase.") from None


def require_trusted(certificate_and_key: Path, ca: str | None, hosts: Iterable[str]) -> None:
    """Refuse a certificate that members would not trust, by shaking hands with it in memory."""
    server = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    try:
        server.load_cert_chain(certificate_and_key)
    except ssl.SSLError:
        raise Refused("That key is not the certificate's.\nCheck --cert and --key.") from None
    for host in hosts:
        try:
            _shake_hands(ssl.create_default_context(cadata=ca), server, host)
        except ssl.SSLError as error:
            why = getattr(error, "verify_message", error.reason).rstrip(".")
            raise Refused(
                f"Members would not trust that certificate for {host}: {why}.\n"
                "Give the whole chain, for that host. For a private authority, give --ca."
            ) from None


def _shake_hands(client: ssl.SSLContext, server: ssl.SSLContext, host: str) -> None:
    up, down = ssl.MemoryBIO(), ssl.MemoryBIO()
    ours = client.wrap_bio(down, up, server_hostname=host)
    for end in (ours, server.wrap_bio(up, down, server_side=True)) * 2:
        with suppress(ssl.SSLWantReadError):
            end.do_handshake()
    ours.do_handshake()


def _builder(
    subject: x509.Name, issuer: x509.Name, key: ec.EllipticCurvePrivateKey, days: int
) -> x509.CertificateBuilder:
    now = datetime.now(UTC)
    return x509.CertificateBuilder(
        issuer_name=issuer,
        subject_name=subject,
        public_key=key.public_key(),
        serial_number=x509.random_serial_number(),
        not_valid_before=now - CLOCK_SKEW,
        not_valid_after=now + timedelta(days=days),
    ).add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)


def _key_usage(*, signs_certificates: bool) -> x509.KeyUsage:
    return x509.KeyUsage(
        digital_signature=not signs_certificates,
        key_cert_sign=signs_certificates,
        crl_sign=signs_certificates,
        content_commitment=False,
        key_encipherment=False,
        data_encipherment=False,
        key_agreement=False,
        encipher_only=False,
        decipher_only=False,
    )


def _name(common_name: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, common_name)])


def _alias(host: str) -> x509.GeneralName:
    with suppress(ValueError):
        return x509.IPAddress(ip_address(host))
    return x509.DNSName(host)


def _key_pem(key: PrivateKeyTypes) -> bytes:
    return key.private_bytes(_PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
