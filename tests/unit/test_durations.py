import pytest

from alarmloop.durations import format_duration, parse_duration


@pytest.mark.parametrize(
    ("text", "seconds"),
    [("90s", 90), ("1h30m", 5400), ("7d", 604800), (45, 45), (" 2 Hours ", 7200), ("1.5h", 5400)],
)
def test_parses(text, seconds):
    assert parse_duration(text) == seconds


@pytest.mark.parametrize("text", ["ten", "", "-1h", "1h30", "5ms", "1month", "²", "9" * 400])
def test_refuses_with_what_is_allowed(text):
    with pytest.raises(ValueError, match="write 90s, 30m"):
        parse_duration(text)


@pytest.mark.parametrize(
    ("seconds", "text"),
    [(-3, "0s"), (45, "45s"), (600, "10m"), (5400, "1h30m"), (3605, "1h"), (277200, "3d5h")],
)
def test_formats(seconds, text):
    assert format_duration(seconds) == text
