from lorebus.log.membership import MemberFolder
from lorebus.log.subjects import stream_name
from tests.support.clusters import greeting, on_bus
from tests.support.repos import CITE, FACT, eventually
from tests.support.teams import NAME


def test_a_cluster_joined_by_one_address_outlives_that_server(members, plain_servers):
    named = next(iter(plain_servers.values()))
    eventually(lambda: len(greeting(named).get("connect_urls", ())) == 3)
    writer, reader = members.add("writer"), members.add("reader")
    for member in (writer, reader):
        member.lore.join_team(named.url)
    address = MemberFolder(writer.home, NAME).membership().address
    info = on_bus(address, lambda link: link.api(f"STREAM.INFO.{stream_name(NAME)}"))
    assert (info["config"]["num_replicas"], len(address.urls)) == (3, 3)
    writer.lore.remember(FACT, citations=CITE)

    named.stop()
    writer.lore.remember("Written after the loss.")
    eventually(lambda: sorted(reader.facts()) == [FACT, "Written after the loss."])
