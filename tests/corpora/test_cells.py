import pytest

from voice_disorder.corpora.importing.cells import parse_dates, typed_column


@pytest.mark.parametrize(
    ("texts", "values"),
    [
        (["1,5", "2.25", "n/a", "−3", "４１"], [1.5, 2.25, None, -3, 41]),
        (["1,200.5", "1.200,5", "1 200,5", "1,200,000"], [1200.5, 1200.5, 1200.5, 1_200_000]),
        (["1,200", "30"], ["1,200", "30"]),
        (["1,200", "0,5"], [1.2, 0.5]),
        (["007", "8"], ["007", "8"]),
        (["=1+1", "", "2"], ["=1+1", None, "2"]),
    ],
)
def test_a_column_is_numbers_only_if_nothing_is_lost_or_guessed(texts, values):
    assert typed_column(texts) == values


@pytest.mark.parametrize("text", ["45323", "20240201", "1.2.2024", "Feb 1st, 2024", "2024/2/1"])
def test_a_date_in_any_plain_form(text):
    assert parse_dates([text], "table", {}) == {text: "2024-02-01"}


def test_dates_in_both_orders_settle_nothing():
    with pytest.raises(ValueError, match="'01/02/2024' could be"):
        parse_dates(["13/01/2024", "01/13/2024", "01/02/2024"], "table", {})
