import pytest

from alarmloop.durations import parse_duration
from dev.sim.reminder.config import MAIN
from tests.support.plan import at_caller

GOOD = ["90s", "30m", "1h30m", "7d", 600, "600", " 1H 30M ", "10 minutes", "1.5h", "2 days", "0.1m"]
BAD = ["ten", "", "-5m", "5x", "1h30", "1,5h", "5ms", "1month", "9s", "366d"]


def rule_for_each(setting, durations):
    rules = [{"alarm_names": [f"cpu-{n}"], setting: text} for n, text in enumerate(durations)]
    return {"all": {"sns_topic_arn": MAIN, "all_alarms": True, "rules": rules}}


def test_terraform_and_python_read_a_duration_alike(planner):
    cases = rule_for_each("flap_window", [*GOOD, None])
    read = planner.values("reminder", cases, "local.ordered_rules[*].flap_window")
    assert read["all"] == [*map(parse_duration, GOOD), None]


@pytest.fixture(scope="module")
def refusal(planner):
    return at_caller(planner.refusals("reminder", rule_for_each("interval", BAD))["all"])


@pytest.mark.parametrize(("index", "text"), list(enumerate(BAD)))
def test_a_bad_duration_is_named_with_what_is_allowed(refusal, index, text):
    assert f'rules[{index}].interval is "{text}". It must be from 10s to 365d' in refusal
