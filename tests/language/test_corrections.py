import pytest

from lorebus.language.corrections import names_what_was_dropped, reason_fits


@pytest.mark.parametrize(
    ("old", "new", "reason", "fits"),
    [
        ("The queue is RabbitMQ.", "The queue is Kafka.", "RabbitMQ routes well.", False),
        ("The queue is RabbitMQ.", "The queue is Kafka.", "It routes well.", False),
        ("We use tabs.", "We do not use tabs.", "They are narrower.", False),
        ("Die Frist ist kurz.", "Die Frist ist lang.", "Kunden warten ungern.", False),
        ("We retry 3 times.", "We retry 5 times.", "After 3 the bank locks us out.", False),
        ("We retry 3 times.", "We retry 5 times.", "The bank is often down.", True),
        ("we retry 3 times", "We retry 3 times, a second apart.", "3 is enough.", True),
    ],
)
def test_a_reason_fits_only_what_is_still_the_same_fact(old, new, reason, fits):
    assert reason_fits(reason, old, new) is fits


@pytest.mark.parametrize(("subject", "is_named"), [("RabbitMQ setup", True), ("the queue", False)])
def test_a_subject_goes_only_if_it_names_what_the_fact_has_lost(subject, is_named):
    facts = "The queue is RabbitMQ.", "Our queue is Kafka."
    assert names_what_was_dropped(subject, *facts) is is_named
