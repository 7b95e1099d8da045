"""Make a team's folder."""

import os
import shutil
from pathlib import Path

from lorebus.errors import Refused, Unavailable
from lorebus.saving import write_private
from lorebus_services.operating import certificates, server_files
from lorebus_services.operating.certifying import OwnCertificate, certify
from lorebus_services.operating.folder import Team, TeamFolder, hand_over
from lorebus_services.operating.layout import Layout
from lorebus_services.operating.roster import Roster, new_password
from lorebus_services.operating.seating import write_seats


def found(folder: TeamFolder, layout: Layout, own: OwnCertificate | None = None) -> Team:
    """A failure leaves nothing behind."""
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
    write_seats(folder, team)
    if layout.in_containers:
        write_private(folder.compose_env, os.fsencode(_compose_env(folder, layout)))
    folder.save(team)
    return team


def _configure(folder: TeamFolder, team: Team) -> None:
    for server in team.layout.servers:
        texts = {
            server_files.NATS_CONF: server_files.nats_conf(team.layout, server),
            server_files.SYNC_CONF: server_files.SYNC_TEXT,
            server_files.ACCOUNTS_CONF: team.accounts.text,
        }
        for name, text in texts.items():
            hand_over(team.layout, folder.config_of(server) / name, text.encode())


def _compose_env(folder: TeamFolder, layout: Layout) -> str:
    interface = layout.servers[0].interface
    settings = {
        "COMPOSE_PROFILES": "cluster" if layout.is_cluster else "",
        "LOREBUS_TEAM_DIR": str(folder.root).replace("'", "\\'"),
        "LOREBUS_INTERFACE": f"[{interface}]" if ":" in interface else interface,
        **{f"LOREBUS_PORT_{n}": each.port for n, each in enumerate(layout.servers, start=1)},
    }
    return "".join(f"{name}='{value}'\n" for name, value in settings.items())
