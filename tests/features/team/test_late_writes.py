from lorebus.node_api.launch import stop_node
from tests.support.repos import eventually

FACTS = ("Builds run at noon.", "Logs are JSON.", "Tabs are banned.", "The door code is quokka.")


def test_the_writer_gets_back_the_words_of_a_write_that_came_too_late(members, server):
    away, teammate = members.add("away"), members.add("teammate")
    away.lore.join_team(server.url), teammate.lore.join_team(server.url)
    builds, logs, tabs, door = (teammate.lore.remember(fact).id for fact in FACTS)
    own = away.lore.remember("Tests run nightly.").id
    server.stop()
    away.lore.correct(builds, "Builds run at midnight.")
    away.lore.remember("Logs are JSON.")
    away.lore.correct(tabs, "Tabs are welcome.")
    away.lore.correct(door, "Ask reception to open up.")
    away.lore.remember("Tests run nightly."), away.lore.forget(own)
    stop_node(away.home)
    server.start()
    eventually(lambda: teammate.lore.status().view.team.online)
    teammate.lore.forget(builds), teammate.lore.forget(door, erase=True)
    (
        teammate.lore.correct(logs, "Logs are plain text."),
        teammate.lore.correct(tabs, "Tabs are rare."),
    )

    said = away.run("team", "outbox", "--wait", "60", status=1).stdout
    for words in ("Builds run at midnight.", "was forgotten", "Ask reception", "was erased"):
        assert words in said
    kept = away.lore.outbox(retry=True, wait_seconds=60).refused
    assert [each.fact for each in kept] == ["Builds run at midnight.", "Logs are JSON."]
    assert "lorebus team outbox" in away.lore.notice()
    # A correction of a revision that was retired meanwhile counts, as a rival.
    assert {"Tabs are welcome.", "Tabs are rare."} <= set(away.facts())
    assert away.lore.leave_team().stranded == ("Builds run at midnight.", "Logs are JSON.")
