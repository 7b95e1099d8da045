"""Run the operator's node, joined to each repository that the team has or gains."""

import logging
import threading
from collections.abc import Callable, Iterable
from datetime import UTC, datetime

import msgspec
from msgspec.structs import replace

from lorebus.base.home import Home
from lorebus.errors import LorebusError, Refused
from lorebus.features.team.invitation import DEFAULT_PORT, Invitation, invited
from lorebus.log.membership import MemberFolder, Membership
from lorebus.node_api.launch import Notify
from lorebus_services.node.serve import serve
from lorebus_services.team_admin.folder import Team, TeamFolder, write_config

LOOK_SECONDS = 1.0

log = logging.getLogger(__name__)


class ProjectorConfig(msgspec.Struct, frozen=True):
    """All that the projector is told."""

    login: Invitation
    repos: tuple[str, ...]


def write_projector_config(folder: TeamFolder, team: Team) -> None:
    login = team.operator
    if team.layout.in_containers and not team.has_own_certificate:
        inside = (f"tls://{each.name}:{DEFAULT_PORT}" for each in team.layout.servers)
        login = replace(login, urls=tuple(inside))
    config = ProjectorConfig(login, tuple(sorted(team.roster.repos)))
    write_config(team.layout, folder.projector_config, msgspec.json.encode(config))


def read_projector_config(folder: TeamFolder) -> ProjectorConfig:
    remedy = (
        "`lorebus team apply` writes it again. "
        "A container can read it only after `lorebus team init --compose`."
    )
    return folder.load(folder.projector_config, ProjectorConfig, remedy)


def run_projector(
    folder: TeamFolder, home: Home, *, notify: Notify, on_ready: Callable[[ProjectorConfig], None]
) -> None:
    config, stopped = read_projector_config(folder), threading.Event()
    join_as_operator(home, config.login, config.repos)

    def begin() -> None:
        threading.Thread(target=_join_new_repos, args=(folder, home, config, stopped)).start()
        on_ready(config)

    try:
        serve(home, notify=notify, on_ready=begin)
    finally:
        stopped.set()


def _join_new_repos(
    folder: TeamFolder, home: Home, joined: ProjectorConfig, stopped: threading.Event
) -> None:
    trouble = ""
    while not stopped.wait(LOOK_SECONDS):
        try:
            config = read_projector_config(folder)
            kept = joined.repos if config.login == joined.login else ()
            join_as_operator(home, config.login, set(config.repos).difference(kept))
            joined, trouble = config, ""
        except LorebusError as error:
            if trouble != str(error):
                log.warning("%s", error)
            trouble = str(error)


def join_as_operator(home: Home, login: Invitation, repos: Iterable[str]) -> None:
    """Join a home to repositories as the operator. Its node then follows them all."""
    members = [MemberFolder(home, repo) for repo in repos]
    for member in members:
        if (held := member.membership()) and not held.administers:
            raise Refused(
                f"{home.root} has joined {member.repo} as {held.address.principal}.\n"
                "Set LOREBUS_HOME to another folder for the operator's work."
            )
    for member in members:
        _join(member, login)


def _join(member: MemberFolder, login: Invitation) -> None:
    target = invited(login, member.repo)
    address, files = target.address(member.repo, member.folder), target.files(member.folder)
    membership = Membership(
        repo=member.repo, address=address, joined_at=datetime.now(UTC), administers=True
    )
    member.take(membership, files, may_write=True)
