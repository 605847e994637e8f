import pytest

from alarmloop.durations import parse_duration

GOOD = ["90s", "30m", "1h30m", "7d", 600, "600", " 1H 30M ", "10 minutes", "1.5h", "2 days", "0.1m"]
BAD = ["ten", "", "-5m", "5x", "1h30", "1,5h", "5ms", "1month", "9s", "366d"]


def test_terraform_and_python_read_a_duration_alike(planner):
    durations = {repr(value): {"value": value} for value in GOOD} | {"unset": {"value": None}}
    read = planner.values("internal/durations", {"all": {"durations": durations}}, "local.seconds")
    assert read["all"] == {repr(value): parse_duration(value) for value in GOOD} | {"unset": None}


@pytest.fixture(scope="module")
def refusals(planner):
    cases = {text: {"durations": {"interval": {"value": text, "min": 10}}} for text in BAD}
    return planner.refusals("internal/durations", cases)


@pytest.mark.parametrize("text", BAD)
def test_a_bad_duration_is_named_with_what_is_allowed(refusals, text):
    assert f'interval is "{text}". It must be from 10s to 365d' in refusals[text]
