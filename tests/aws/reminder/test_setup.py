"""The reminder fits in with what the user has set up: subscribers, composites, and old alarms."""

import pytest

from alarmloop.durations import DAY
from alarmloop.reminder.core import setup
from dev.sim.reminder.config import MAIN, selector
from dev.sim.reminder.sns import AmazonQ, PagerDuty, Subscriber
from tests.aws.reminder.world import PAGER, moment

INPUTS = ("a", "b c", 'd "e"', "f", "g")
RULE = (
    r'ALARM(a) OR (ALARM("b c") AND NOT OK("d \"e\"")) OR '
    "AT_LEAST(1, NOT OK, (f, arn:aws:cloudwatch:us-east-1:123456789012:alarm:g))"
)


def fire_many(world, count, time="12:00"):
    for number in range(count):
        world.fire(time, f"alarm-{number:03}")


def test_a_topic_of_queues_and_pagers_is_not_slowed(world):
    world.sns.subscribers[MAIN] = [PagerDuty(), Subscriber("sqs")]
    world.apply(message_format="auto")
    fire_many(world, 60)
    world.until("12:00:07")
    assert len(world.sends()) == 60


def test_a_topic_whose_subscribers_cannot_be_listed_is_paced(sqs_world):
    sqs_world.subscribe(PagerDuty())
    sqs_world.fail("ListSubscriptionsByTopic", "11:00", "13:00", "AuthorizationError")
    sqs_world.apply(message_format="auto")
    fire_many(sqs_world, 30)
    sqs_world.until("12:01")
    times = [message.at for message in sqs_world.sends()]
    assert len(times) == 30
    assert times[-1] - times[0] >= 3


@pytest.mark.parametrize("beside_a_pager", [False, True])
def test_amazon_q_drops_nothing_and_alone_gets_a_custom_notification(world, beside_a_pager):
    slack = world.subscribe(AmazonQ())
    world.sns.subscribers[MAIN] += [PagerDuty()] * beside_a_pager
    world.apply(message_format="auto")
    fire_many(world, 30)
    world.until("12:01")
    assert (len(slack.received), slack.dropped) == (30, [])
    assert ("AlarmName" in slack.received[0].json) == beside_a_pager


def test_a_mistyped_topic_fails_the_apply_by_name(sqs_world):
    sqs_world.sns.missing.add(PAGER)
    with pytest.raises(ValueError, match=f"{PAGER} does not exist"):
        sqs_world.apply(rules=[(selector(["db"]), {"to": PAGER})])


@pytest.mark.parametrize(
    ("confirmed", "warning"),
    [([], "no confirmed"), ([False], "no confirmed"), ([True, False], "1 of the 2"), ([True], "")],
)
def test_status_warns_of_subscribers_who_hear_nothing(sqs_world, confirmed, warning):
    sqs_world.sns.subscribers[MAIN] = [Subscriber("email", state) for state in confirmed]
    sqs_world.apply()
    about_it = [line for line in sqs_world.command("status")["warnings"] if MAIN in line]
    assert [warning in line for line in about_it] == [True] * bool(warning)


def composite(world, **options):
    for name in (*INPUTS, "deploying", "ALARM"):
        world.cloudwatch.create(name, tags={"name": name})
    definition = {"AlarmRule": RULE, "ActionsSuppressor": "deploying", "AlarmActions": [PAGER]}
    world.cloudwatch.create("service", definition=definition, tags={"name": "service"})
    world.apply(limit=1, **options)
    for name in (*INPUTS, "deploying", "ALARM", "service"):
        world.fire("12:00", name)
    world.until("12:20")
    return {message.attributes["alarm_name"] for message in world.sends()}


def test_all_alarms_leaves_out_the_inputs_and_suppressor_of_a_composite(world):
    assert composite(world) - {"service"} == {"ALARM"}
    assert "watched composite" in world.command("why", alarm="f")["watched_because"]


@pytest.mark.parametrize("exclude", [selector(["service"]), selector(tags={"name": "service"})])
def test_the_inputs_of_a_composite_that_is_not_watched_notify(sqs_world, exclude):
    assert composite(sqs_world, exclude=exclude) == {*INPUTS, "deploying", "ALARM"}


def test_inputs_notify_if_composites_cannot_be_listed(sqs_world):
    sqs_world.fail(
        "DescribeAlarms", "11:00", "13:00", "AccessDenied", AlarmTypes=["CompositeAlarm"]
    )
    assert composite(sqs_world) >= set(INPUTS)


def test_inputs_notify_if_there_are_too_many_to_store(sqs_world, monkeypatch):
    monkeypatch.setattr(setup, "_MOST_INPUTS", len(INPUTS) - 1)
    assert composite(sqs_world) >= set(INPUTS)


def test_an_input_with_an_action_of_its_own_notifies(sqs_world):
    sqs_world.cloudwatch.create("cpu").record["AlarmActions"] = [PAGER]
    sqs_world.cloudwatch.create("service", definition={"AlarmRule": "ALARM(cpu)"})
    sqs_world.apply(limit=1)
    sqs_world.fire()
    sqs_world.expect("12:00", name="cpu")


def install_over_old_alarms(world, **options):
    pager, email = world.sns.subscribers[MAIN] = [PagerDuty(), Subscriber("email")]
    fire_many(world, 60)
    world.fire(moment("12:00") + 89 * DAY, "recent")
    world.until(moment("12:00") + 90 * DAY)
    world.apply(message_format="auto", limit=1, **options)
    world.until(world.cloud.now + 3600)
    return pager, email


def test_alarms_that_have_long_been_red_start_acknowledged_with_one_notice(world):
    pager, email = install_over_old_alarms(world, ack_timeout="30m")
    notice, _ = email.received
    assert all(f"alarm-{number:03}" in notice.body for number in range(60))
    world.command("resume", alarm="alarm-007", by="ana")
    world.clear(world.cloud.now, "alarm-008")
    world.fire(world.cloud.now + 60, "alarm-008")
    world.until(world.cloud.now + 60)
    assert pager.pages == ["recent", "alarm-007", "alarm-008"]


def test_old_alarms_that_are_asked_for_notify(sqs_world):
    pager, _ = install_over_old_alarms(sqs_world, include=selector(prefixes=["alarm-"]))
    assert len(pager.pages) == 60


@pytest.mark.parametrize("how", ["mute rule", "actions disabled"])
def test_sends_that_wait_for_the_rate_limit_heed_cloudwatch_within_a_minute(world, how):
    world.apply(messages_per_minute=5, limit=1)
    fire_many(world, 40, "12:03")
    world.until("12:04:30")
    names = [f"alarm-{number:03}" for number in range(40)]
    if how == "mute rule":
        world.cloudwatch.mute_rules["maintenance"] = names
    else:
        for name in names:
            world.alarm(name).record["ActionsEnabled"] = False
    world.until("12:30")
    assert world.sends()[-1].at < moment("12:05:30")
