"""One link, or one command, for exactly the alarms that a group message stands for."""

import html
import re
from urllib.parse import urlencode

import pytest

from alarmloop.durations import DAY, HOUR
from alarmloop.reminder.services.dynamodb import group_messages
from dev.sim.cloud import AwsError
from dev.sim.reminder.config import selector
from tests.aws.ackpage.conftest import ACK_LINK
from tests.aws.reminder.world import PAGER


def cascade(site, count):
    """Returns the link and the id of a message about all of them."""
    site.apply()
    for number in range(count):
        site.fire(name=f"db-{number}")
    site.until("12:02")
    return site.link("message"), re.search(r"--message (\w+)", site.sns.deliveries[-1].body)[1]


def acknowledged(site):
    rows = site.command("status")["episodes"]
    return {row["alarm"]: row["answer"]["note"] for row in rows if row["acknowledgement"]}


@pytest.mark.parametrize("way", ["link", "command"])
def test_it_reaches_no_alarm_that_joined_or_fired_again_later(site, way):
    link, message_id = cascade(site, 4)
    tab = site.open("12:02", link)
    site.fire("12:03", "db-later")
    site.clear("12:03", "db-3")
    site.fire("12:04", "db-3")
    site.until("12:06")
    if way == "link":
        done = tab.press("ack", note="outage")
        assert "was not recorded for db-3" in done.text
        assert "Will remind again: db-3." in done.text
    else:
        done = site.command("ack_message", message=message_id, by="ana", note="outage")
        assert (len(done["changed"]), done["ended"]) == (3, 1)
    assert acknowledged(site) == {f"db-{number}": "outage" for number in range(3)}
    site.until("13:00")
    sent = {row["alarm"]: row["sent"] for row in site.command("status")["episodes"]}
    assert [name for name in sorted(sent) if sent[name] > 1] == ["db-3", "db-later"]


def test_a_stale_page_leaves_the_answers_given_since(site):
    link, _ = cascade(site, 3)
    stale = site.open("12:02", link)
    site.ask("12:03", "ack", "db-0", note="mine")
    site.ask("12:03", "resume", "db-1", note="keep this one loud")
    warned = stale.press("ack", who="ben", note="outage")
    assert "was not recorded for db-1, db-0" in warned.text
    assert "keep this one loud" in warned.text
    assert acknowledged(site) == {"db-0": "mine", "db-2": "outage"}
    assert warned.ticked == ["db-1", "db-0"]
    assert "Note: mine" in warned.press("ack", leave_out=["db-0"]).text
    assert acknowledged(site) == {"db-0": "mine", "db-1": "outage", "db-2": "outage"}


def test_whatever_will_still_remind_is_named_first(site):
    link, _ = cascade(site, 5)
    assert "None of these has a reminder due" in site.open("12:02", link).press("ack").text
    site.clear("12:03", "db-0")
    site.clear("12:03", "db-4")
    site.fire("12:04", "db-4")
    site.ask("12:04", "resume", "db-3")
    site.ask("12:04", "snooze", "db-2", duration=3600)
    tab = site.open("12:06", link)
    assert "Will remind again: db-4, db-3, db-2." in tab.text
    assert re.findall(r"alarm=[^>]*><bdi>db-(\d)", tab.html) == ["4", "3", "2", "1", "0"]
    assert tab.ticked == ["db-4", "db-3"]
    assert "Tick at least one" in tab.press("ack", leave_out=tab.ticked).text


def test_a_press_that_fails_part_of_the_way_can_be_finished(site):
    link, _ = cascade(site, 3)
    tab, writes = site.open("12:02", link), []

    def only_one_write(call):
        writes.extend([call] if call.operation == "UpdateItem" else [])
        if call.operation == "UpdateItem" and len(writes) > 1:
            raise AwsError("AccessDeniedException")

    site.cloud.before.append(only_one_write)
    failed = tab.press("ack", leave_out=["db-2"], note="outage")
    site.cloud.before.remove(only_one_write)
    assert failed.ticked == ["db-1"]
    failed.press("ack")
    assert acknowledged(site) == {"db-0": "outage", "db-1": "outage"}


def test_each_alarm_has_a_link_to_its_own_page(site):
    link, _ = cascade(site, 2)
    first, _ = re.findall(r'<a href="(\?alarm=[^"]*)"', site.open("12:02", link).html)
    own = site.open("12:02", html.unescape(first))
    assert ("db-0" in own.text, "Snoozed" in own.press("1h").text) == (True, True)


def test_a_link_with_another_signature_shows_nothing(site):
    link, _ = cascade(site, 2)
    fields = re.findall(r'name="(alarm-\d)" value="(.*?)"', site.open("12:02", link).html)
    forged = site.post(link[:-32] + "0" * 32, urlencode([*fields, ("choice", "ack")]))
    assert (forged.status, "db-" in forged.text) == (404, False)
    assert not acknowledged(site)


def test_past_a_few_hundred_alarms_the_page_has_the_newest_and_gives_the_command(page):
    for number in range(259):
        page.fire("12:01", f"db-{number}")
    page.fire("12:03", "new")
    page.until("12:06")
    tab = page.open("12:06", page.link("message"))
    assert ("261 alarms in one message" in tab.text, tab.ticked[0]) == (True, "new")
    page.cloud.latency = 0.05
    tab.press("ack", note="outage")
    assert len(acknowledged(page)) == 250
    (command,) = re.findall(r"alarmloop reminder ack .*", page.sns.deliveries[-1].body)
    assert ("11 more" in tab.text, command in tab.text) == (True, True)


def test_the_command_reaches_a_group_that_is_stored_in_several_parts(site, monkeypatch):
    monkeypatch.setattr(group_messages, "_MEMBERS_AN_ITEM", 20)
    monkeypatch.setattr(group_messages, "_MEMBERS_A_PAGE", 10)
    _, message_id = cascade(site, 45)
    cursor = 0
    while cursor is not None:
        cursor = site.command("ack_message", message=message_id, cursor=cursor)["cursor"]
    assert len(acknowledged(site)) == 45


@pytest.mark.parametrize(("valid_for", "kept_for"), [(DAY, 7 * DAY), (30 * DAY, 30 * DAY)])
def test_its_command_lasts_a_week_or_as_long_as_its_link(site, valid_for, kept_for):
    site.apply(ack_link=ACK_LINK | {"valid_for": valid_for})
    site.fire(name="db-0")
    site.fire(name="db-1")
    site.until("12:02")
    message_id = re.search(r"--message (\w+)", site.sns.deliveries[-1].body)[1]
    site.tables.history.expire("expires_at", site.cloud.now + kept_for - HOUR)
    assert len(site.command("ack_message", message=message_id)["changed"]) == 2
    site.tables.history.expire("expires_at", site.cloud.now + kept_for)
    assert "no group message" in site.command("ack_message", message=message_id)["error"]


def test_a_message_goes_out_even_if_its_alarms_cannot_be_stored(site):
    site.fail("PutItem", "11:00", "13:00")
    site.apply()
    for name in ("db-0", "db-1", "db-2"):
        site.fire(name=name)
    site.until("12:02")
    assert "db-2" in site.sns.deliveries[-1].body
    assert "--message" not in site.sns.deliveries[-1].body


@pytest.mark.parametrize("way", ["link", "message", "selector"])
def test_an_alarm_that_gains_a_topic_needs_a_new_acknowledgement(site, way):
    link, message_id = cascade(site, 2)
    site.command("ack_matching", all=True, by="ana")
    critical = (selector(tags={"severity": "critical"}), {"sns_topic_arn": PAGER})
    site.apply(rules=[critical])
    site.alarm("db-1").tags["severity"] = "critical"
    tab = site.open("12:09", link)
    assert (tab.ticked, "Will remind again: db-1." in tab.text) == (["db-1"], True)
    assert "does not cover" in tab.text
    if way == "link":
        tab.press("ack", note="seen")
    elif way == "message":
        site.command("ack_message", message=message_id, note="seen")
    else:
        site.command("ack_matching", all=True, note="seen")
    assert acknowledged(site) == {"db-0": None, "db-1": "seen"}
    assert "None of these has a reminder due" in site.open("12:10", link).text
    site.until("14:00")
    assert len(site.sends(PAGER)) == 1
