from lorebus.domain.anchor import Anchor, Origin, Shape, uncited_words, without_uncited

LINES = Anchor(
    text="APP_PORT=3000",
    words="app_port 3000",
    shape=Shape(),
    origin=Origin(words="db_password app_port hunter2 3000"),
)
WHOLE = Anchor(words="db_password hunter2")


def test_the_words_of_other_lines_are_named():
    assert uncited_words(LINES) == uncited_words(WHOLE) == ("db_password", "hunter2")
    assert uncited_words(None) == ()


def test_they_can_be_left_out_and_the_cited_ones_stay():
    assert uncited_words(without_uncited(LINES)) == uncited_words(without_uncited(WHOLE)) == ()
    assert without_uncited(LINES).words == "app_port 3000"
