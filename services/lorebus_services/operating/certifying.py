"""Give each server its certificates: those that the team issues, or the operator's own."""

import tempfile
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from lorebus.errors import DiskTrouble, Refused
from lorebus.saving import write_private
from lorebus_services.operating import certificates, server_files
from lorebus_services.operating.certificates import KeyPair
from lorebus_services.operating.folder import Team, TeamFolder, hand_over
from lorebus_services.operating.layout import LOOPBACK


class OwnCertificate(NamedTuple):
    certificate: Path
    key: Path
    ca: Path | None = None


def certify(folder: TeamFolder, team: Team, own: OwnCertificate | None) -> None:
    """Routes always rest on the private authority: a public one would admit anybody's server."""
    if own and not team.has_own_certificate:
        raise Refused(
            "The invitations trust only the team's own authority.\nLeave out --cert and --key."
        )
    layout, authority, given = team.layout, _authority(folder), own and _checked(folder, team, own)
    names = {name for each in layout.servers for name in (each.host, each.name)} | {LOOPBACK}
    for server in layout.servers:
        issued = certificates.issue(authority, server.name, sorted(names))
        files: dict[str, bytes] = {}
        if shown := given if team.has_own_certificate else issued:
            files |= {server_files.CERTIFICATE: shown.certificate, server_files.KEY: shown.key}
        if layout.is_cluster:
            files |= {
                server_files.ROUTE_CERTIFICATE: issued.certificate,
                server_files.ROUTE_KEY: issued.key,
                server_files.ROUTE_AUTHORITY: authority.certificate,
            }
        for name, data in files.items():
            hand_over(layout, folder.config_of(server) / name, data)


def first_expiry(folder: TeamFolder, team: Team) -> datetime | None:
    paths = (path for s in team.layout.servers for path in folder.config_of(s).glob("*.pem"))
    return min(
        (certificates.expiry_of(certificates.read_certificates(p)) for p in paths), default=None
    )


def _authority(folder: TeamFolder) -> KeyPair:
    certificate = certificates.read_certificates(folder.authority)
    return KeyPair(certificate, certificates.read_key(folder.authority_key))


def _checked(folder: TeamFolder, team: Team, own: OwnCertificate) -> KeyPair:
    pair = KeyPair(certificates.read_certificates(own.certificate), certificates.read_key(own.key))
    hosts = sorted({each.host for each in team.layout.servers})
    try:
        with tempfile.TemporaryDirectory(dir=folder.operator) as trial:
            write_private(both := Path(trial, "both.pem"), pair.certificate + pair.key)
            certificates.require_trusted(both, both, team.ca, hosts)
    except OSError as error:
        raise DiskTrouble(folder.operator, error) from error
    return pair
