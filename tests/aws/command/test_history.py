"""`history` and `report`, from the command through the deployed handler."""

import csv

import pytest

from alarmloop.reminder import handler
from alarmloop.reminder.core.history import EntryKind, HistoryEntry, Log
from alarmloop.reminder.services.dynamodb import history
from dev.sim.reminder.config import MAIN, destination
from tests.aws.reminder.world import PAGER, moment


def test_history_lists_who_was_told_and_who_answered(team):
    team.apply(escalations=[destination(PAGER, "cloudwatch", "5m")])
    team.fire()
    team.fire("12:01", "disk")
    team.at("12:07", "ack cpu --note 'disk swap'")
    made = team.at("12:08", "silence --prefix c --for 1h --note deploy --json", by="ben").json
    team.at("12:09", "silence --prefix d --for 1m --note other")
    team.at("12:20", f"unsilence {made['id']} --note done", by="ben")
    team.clear("12:30")
    lines = team.at("13:00", "history cpu").out.splitlines()[1:]
    assert [(line[11:16], line.split("  ")[-1].strip()) for line in lines] == [
        ("12:00", "notification 1 to main"),
        ("12:05", "notification 1 to pager"),
        ("12:07", "acknowledged by user/ana: disk swap"),
        ("12:08", f"silenced until 2027-01-04 13:08:00 UTC ({made['id']}) by user/ben: deploy"),
        ("12:20", f"unsilenced ({made['id']}) by user/ben: done"),
        ("12:30", "notice to pager: cleared"),
    ]
    entries = team.at("13:00", "history cpu --since 12:04 --until 12:07:30 --json").json["entries"]
    assert [entry["kind"] for entry in entries] == ["notification", "ack"]


def test_every_notification_is_listed_once_however_many_and_whatever_fails(team):
    team.apply(interval="1m", limit=None)
    team.fail("PutItem", "12:15", "12:50")
    team.fire()
    team.clear("12:40:30")
    team.fire("12:41")
    entries = team.at("13:30:30", "history --json").json["entries"]
    told = [(entry["number"], entry["topic"]) for entry in entries]
    assert told == [(number, MAIN) for number in team.numbers()]
    assert team.numbers() == [*range(1, 42), *range(1, 51)]


def test_a_slow_worker_s_older_copy_of_a_log_erases_nothing(team):
    team.apply()
    arn, settings = team.cloudwatch.create("cpu").record["AlarmArn"], handler.load_settings()
    sent = HistoryEntry(moment("11:50"), EntryKind.NOTIFICATION, topic=MAIN, number=1)
    answer = HistoryEntry(moment("11:51"), EntryKind.ACK, by="ana")
    history.save_log(settings, Log(arn, (sent, answer)))
    history.save_log(settings, Log(arn, (sent,)))

    entries = team.at("12:00", "history --json").json["entries"]
    assert [entry["kind"] for entry in entries] == ["notification", "ack"]


def test_a_report_counts_only_the_notifications_of_its_period(team):
    team.stack.sweep_every = 24 * 3600
    team.apply(interval="1h", limit=None)
    team.fire()
    team.at("2027-01-06 12:10", "ack cpu")
    team.at("2027-01-06 12:20", "resume cpu")
    team.clear("2027-01-06 14:30")

    def total(period):
        return team.at("2027-01-06 15:30", f"report --json {period}").json["total"]

    assert total("--since 2h")["notifications"] == 1
    assert total("--since 30d")["notifications"] == 51
    day = total("--since 2027-01-05 --until '2027-01-05 23:30'")
    assert (day["notifications"], day["open"], day["to_acknowledge"]["count"]) == (24, 1, 0)
    assert total("--since 2027-01-01 --until 2027-01-02")["episodes"] == 0


@pytest.mark.parametrize("undone_at", ["12:05", "12:20"])
def test_an_undone_acknowledgement_counts_whenever_it_was_undone(team, undone_at):
    team.apply()
    team.fire()
    team.at("12:05", "ack cpu")
    team.at(undone_at, "resume cpu")
    team.clear("12:30")
    spread = team.at("13:00", "report --json").json["total"]["to_acknowledge"]
    assert spread["median"] == pytest.approx(moment("12:05") - moment("12:00"), abs=1)


def test_no_cell_of_the_csv_is_a_formula(run, reminder, tmp_path):
    reminder.cloudwatch.set_state("@SUM(1)", "ALARM")
    reminder.wait(1)
    run("reminder", "ack", "@SUM(1)", "--note", "=1+1;=2+2\n遅延")
    run("reminder", "history", "-o", tmp_path / "history.csv")
    told, acknowledged = csv.DictReader(
        (tmp_path / "history.csv").read_text("utf-8-sig").splitlines()
    )
    assert (told["alarm"], told["topic"], told["number"]) == ("'@SUM(1)", MAIN, "1")
    assert acknowledged["note"] == "'=1+1;'=2+2\\n遅延"
