import pytest

from alarmloop.scaler.core.signals.slots import DEFAULT_SLOT, SlotError, parse_slot, parse_slots
from tests.unit.scaler.metastrings import ACCEPTED, REFUSED


def test_the_default_slot():
    slot = parse_slot("00", DEFAULT_SLOT)

    assert (slot.head, slot.target) == ("internal", "ec2.scaleup.alarm-cpu-gt-75pc.yaml")
    assert (slot.points, slot.baseline, slot.divider, slot.group) == (1001, 0, None, None)


@pytest.mark.parametrize(("text", "expected"), ACCEPTED.items())
def test_a_metastring_means_what_it_says(text, expected):
    assert expected.items() <= parse_slot("01", text)._asdict().items()


@pytest.mark.parametrize(("text", "message"), REFUSED.items())
def test_a_bad_metastring_is_refused_by_slot(text, message):
    with pytest.raises(SlotError, match=f"^slot 01: .*{message}"):
        parse_slot("01", text)


def test_slots_take_either_kind_of_key_and_unused_ones_are_left_out():
    texts = {"cloudwatch.alarm12.configuration_url": "alarmname:b", "1": "alarmname:a"}
    slots = parse_slots(
        texts | {"02": "", "04": "Ignore", "03": "ignore:anything,at=all;even this"}
    )

    assert [(slot.id, slot.target) for slot in slots] == [("01", "a"), ("12", "b")]


@pytest.mark.parametrize(
    ("texts", "message"),
    [
        ({"first": "alarmname:a"}, "is no slot"),
        ({"1": "alarmname:a", "01": "alarmname:b"}, "given twice"),
        ({str(number): "alarmname:a" for number in range(11)}, "the limit is 10"),
    ],
)
def test_bad_keys_are_refused(texts, message):
    with pytest.raises(SlotError, match=message):
        parse_slots(texts)
