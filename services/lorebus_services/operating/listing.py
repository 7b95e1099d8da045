"""A team as it stands, without any secret."""

import asyncio
from datetime import datetime

import msgspec

from lorebus_services.operating.access import Access
from lorebus_services.operating.certifying import first_expiry
from lorebus_services.operating.durability import durability_faults
from lorebus_services.operating.folder import TeamFolder
from lorebus_services.operating.reloading import Standing, standing_of
from lorebus_services.operating.roster import Right, Roster


class Grant(msgspec.Struct, frozen=True):
    user: str
    principal: str
    right: Right


class Repository(msgspec.Struct, frozen=True):
    name: str
    grants: list[Grant]


class Listing(msgspec.Struct, frozen=True):
    repos: list[Repository]
    servers: list[Standing]
    certificates_expire_at: datetime | None
    # What the operator still has to do.
    remains: list[str]


async def list_team(folder: TeamFolder) -> Listing:
    team = folder.read()
    access, witness = Access(folder, team), team.accounts.witness
    servers = await asyncio.gather(*(standing_of(access, s, witness) for s in team.layout.servers))
    repos = [_repository(team.roster, name) for name in sorted(team.roster.repos)]
    faults = list(durability_faults(folder, team, servers))
    return Listing(repos, servers, first_expiry(folder, team), faults)


def _repository(roster: Roster, name: str) -> Repository:
    rights = sorted(roster.repos[name].items())
    return Repository(name, [Grant(roster.members[p].name, p, right) for p, right in rights])
