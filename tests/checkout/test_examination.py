import pytest

from lorebus.checkout.examination import names_value


@pytest.mark.parametrize(
    ("fact", "value", "expected"),
    [
        ("Both are on version 2.", "v2", True),
        ("Both are on v1.4.", "1.4", True),
        ("Uploads stop at 10MB in both.", "10", True),
        ("BETA is True in both.", "true", True),
        ("The brand colour is #FF0044.", "#ff0044", True),
        ("Both call v1 of the API.", "https://api.example.com/v1", True),
        ("Both call the same address.", "https://api.example.com/v1", False),
        ("Both need 1.4.2 or 11.4.", "1.4", False),
        ("Both keep 100 rows in s10.", "10", False),
    ],
)
def test_a_fact_names_a_value_in_any_spelling_but_not_as_part_of_another(fact, value, expected):
    assert names_value(fact, value) == expected
