import pytest

from lorebus.language.words import SPELLED, value_of


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("Seventeen tenants, or someone's", [17]),
        ("twenty five, or ninety-nine", [25, 99]),
        ("two thousand five hundred and six rows", [2_506]),
        ("three hundred thousand rows", [300_000]),
        ("twenty one-second waits", [20, 1]),
        ("between two hundred and three hundred", [200, 300]),
        ("one two and three", [1, 2, 3]),
    ],
)
def test_a_spelled_number_is_read_whole_and_no_further(text, values):
    assert list(map(value_of, SPELLED.findall(text))) == values
