"""Make a team's folder, and give each server the team's certificates or the operator's own."""

import os
import shutil
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from lorebus.base.files import write_private
from lorebus.errors import Refused, Unavailable
from lorebus_services.team_admin import certificates, server_config
from lorebus_services.team_admin.certificates import KeyPair
from lorebus_services.team_admin.folder import Team, TeamFolder, write_config
from lorebus_services.team_admin.layout import LOOPBACK, Layout
from lorebus_services.team_admin.projector import write_projector_config
from lorebus_services.team_admin.roster import Roster, new_password


class OwnCertificate(NamedTuple):
    certificate: Path
    key: Path
    ca: Path | None = None


def create_team(folder: TeamFolder, layout: Layout, own: OwnCertificate | None = None) -> Team:
    """Fill a new folder for a team. A failure leaves nothing behind."""
    _claim(folder.root)
    try:
        return _fill(folder, layout, own)
    except BaseException:
        for each in folder.root.iterdir():
            if each.is_dir():
                shutil.rmtree(each)
            else:
                each.unlink()
        raise


def _claim(root: Path) -> None:
    taken = Refused(f"{root} is not empty, and nothing in it was changed.\nGive another --dir.")
    try:
        root.mkdir(mode=0o700, parents=True, exist_ok=True)
        if any(root.iterdir()):
            raise taken
        root.chmod(0o700)
        TeamFolder(root).operator.mkdir(mode=0o700)
    except FileExistsError:
        raise taken from None
    except OSError as error:
        raise Unavailable(f"Cannot make {root}: {error.strerror}.\nGive another --dir.") from error


def _fill(folder: TeamFolder, layout: Layout, own: OwnCertificate | None) -> Team:
    authority, (password, hashed) = certificates.new_authority(), new_password()
    trusted = own.ca and certificates.read_certificates(own.ca) if own else authority.certificate
    team = Team(
        layout=layout,
        roster=Roster(),
        ca=trusted.decode() if trusted else None,
        has_own_certificate=own is not None,
        password=password,
        password_hash=hashed,
    )
    write_private(folder.root / ".gitignore", b"*\n")
    write_private(folder.authority, authority.certificate)
    write_private(folder.authority_key, authority.key)
    certify(folder, team, own)
    _configure(folder, team)
    write_projector_config(folder, team)
    if layout.in_containers:
        write_private(folder.compose_env, os.fsencode(_compose_env(folder, layout)))
    folder.save(team)
    return team


def _configure(folder: TeamFolder, team: Team) -> None:
    for server in team.layout.servers:
        texts = {
            server_config.NATS_CONF: server_config.nats_conf(team.layout, server),
            server_config.SYNC_CONF: server_config.SYNC_TEXT,
            server_config.ACCOUNTS_CONF: team.accounts.text,
        }
        for name, text in texts.items():
            write_config(team.layout, folder.config_of(server) / name, text.encode())


def _compose_env(folder: TeamFolder, layout: Layout) -> str:
    interface = layout.servers[0].interface
    settings = {
        "COMPOSE_PROFILES": "cluster" if layout.is_cluster else "",
        "LOREBUS_TEAM_DIR": str(folder.root).replace("'", "\\'"),
        "LOREBUS_INTERFACE": f"[{interface}]" if ":" in interface else interface,
        **{f"LOREBUS_PORT_{n}": each.port for n, each in enumerate(layout.servers, start=1)},
    }
    return "".join(f"{name}='{value}'\n" for name, value in settings.items())


def certify(folder: TeamFolder, team: Team, own: OwnCertificate | None) -> None:
    """Write the certificates. Routes use the private authority: a public one would admit anyone."""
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
            files |= {server_config.CERTIFICATE: shown.certificate, server_config.KEY: shown.key}
        if layout.is_cluster:
            files |= {
                server_config.ROUTE_CERTIFICATE: issued.certificate,
                server_config.ROUTE_KEY: issued.key,
                server_config.ROUTE_AUTHORITY: authority.certificate,
            }
        for name, data in files.items():
            write_config(layout, folder.config_of(server) / name, data)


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
    with folder.scratch() as trial:
        write_private(both := Path(trial, "both.pem"), pair.certificate + pair.key)
        certificates.require_trusted(both, team.ca, hosts)
    return pair
