import pytest

from alarmloop.scaler.core.recent import Recent
from alarmloop.scaler.core.signals.datapoints import Filling, Series
from alarmloop.scaler.core.signals.definitions import ec2_metric, metric_of
from alarmloop.scaler.core.signals.readings import SlotCache, after_poll


def test_a_reading_is_charged_to_the_fleet_of_its_own_period():
    """Or a scale-in would look like a rise in load."""
    recent = Recent().with_size(8, 0).with_size(6, 120)
    polled = {"i": Series([(180, 40), (120, 80), (60, 60)])}
    last_two_still_fill = SlotCache(filling=Filling(seconds=120))
    cache = after_poll(last_two_still_fill, polled, ec2_metric("CPUUtilization"), recent, 240)

    assert cache.readings["i"][:4] == (80, 60, 60, 6)


@pytest.mark.parametrize(
    ("expression", "subtracts"),
    [("100 - FILL(q, 0)", True), ("FILL(q, 0)", False), ("IF(q > 1, q, -q)", True)],
)
def test_a_query_is_an_input_and_a_hyphen_in_a_name_is_no_subtraction(expression, subtracts):
    query = """SELECT SUM(jobs) FROM "my-app" WHERE queue = 'high-priority'"""
    metric = metric_of(
        {
            "Metrics": [
                {"Id": "q", "Expression": query, "Period": 60, "ReturnData": False},
                {"Id": "e", "Expression": expression},
            ]
        }
    )

    assert (metric.watched, metric.inputs, metric.subtracts) == ("e", ("q",), subtracts)
