"""One link, or one command, for exactly the alarms that a group message stands for."""

import html
import re

import pytest

from alarmloop.reminder.services.dynamodb import group_messages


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
    site.fire("12:03", "db-later")
    site.clear("12:03", "db-3")
    site.fire("12:04", "db-3")
    site.until("12:06")
    if way == "link":
        done = site.open("12:06", link).press("ack", note="outage").text
        assert "You acknowledged 3 alarms" in done
        assert "1 alarm had ended" in done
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
    done = stale.press("ack", who="ben", note="outage").text
    assert "2 alarms already had an answer" in done
    assert "keep this one loud" in done
    assert acknowledged(site) == {"db-0": "mine", "db-2": "outage"}


def test_each_alarm_has_a_link_to_its_own_page(site):
    link, _ = cascade(site, 2)
    first, _ = re.findall(r'<a href="(\?alarm=[^"]*)"', site.open("12:02", link).html)
    own = site.open("12:02", html.unescape(first))
    assert ("db-0" in own.text, "Snoozed" in own.press("1h").text) == (True, True)


def test_a_link_with_another_signature_shows_nothing(site):
    link, _ = cascade(site, 2)
    assert site.request("POST", link[:-32] + "0" * 32, "choice=ack")["statusCode"] == 404
    assert not acknowledged(site)


@pytest.mark.parametrize(("count", "by_page"), [(250, True), (251, False)])
def test_past_a_few_hundred_alarms_the_page_gives_the_command(page, count, by_page):
    for number in range(count - 1):
        page.fire("12:01", f"db-{number}")
    page.until("12:03")
    tab = page.open("12:03", page.link("message"))
    assert f"{count} alarms in one message" in tab.text
    page.cloud.latency = 0.05
    tab.press("ack", note="outage")
    assert len(acknowledged(page)) == (count if by_page else 0)
    (command,) = re.findall(r"alarmloop reminder ack .*", page.sns.deliveries[-1].body)
    assert (command in tab.text, "<form" in tab.html) == (not by_page, by_page)


def test_the_command_reaches_a_group_that_is_stored_in_several_parts(site, monkeypatch):
    monkeypatch.setattr(group_messages, "_MEMBERS_AN_ITEM", 20)
    monkeypatch.setattr(group_messages, "_MEMBERS_A_PAGE", 10)
    _, message_id = cascade(site, 45)
    cursor = 0
    while cursor is not None:
        cursor = site.command("ack_message", message=message_id, cursor=cursor)["cursor"]
    assert len(acknowledged(site)) == 45


def test_a_message_goes_out_even_if_its_alarms_cannot_be_stored(site):
    site.fail("PutItem", "11:00", "13:00")
    site.apply()
    for name in ("db-0", "db-1", "db-2"):
        site.fire(name=name)
    site.until("12:02")
    assert "db-2" in site.sns.deliveries[-1].body
    assert "--message" not in site.sns.deliveries[-1].body
