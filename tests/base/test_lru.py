from lorebus.base.lru import Lru


def test_what_was_used_longest_ago_makes_room():
    kept = Lru(25_000)
    kept.keep("a", "a" * 10_000)
    kept.keep("b", "b" * 10_000)
    kept.get("a")
    kept.keep("c", "c" * 10_000)
    assert [key for key in "abc" if kept.get(key)] == ["a", "c"]


def test_a_value_past_the_limit_pushes_nothing_out():
    kept = Lru(25_000)
    kept.keep("small", "s")
    kept.keep("huge", "h" * 25_000)
    assert (kept.get("small"), kept.get("huge")) == ("s", None)
