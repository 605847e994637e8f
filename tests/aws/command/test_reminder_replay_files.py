"""`alarmloop reminder replay FILE`, which needs no AWS."""

import json
from itertools import pairwise

import pytest

from alarmloop import records
from alarmloop.durations import DAY, HOUR, MINUTE
from alarmloop.reminder.core.settings import Settings
from alarmloop_cli.reminder_replay import settings
from dev import example_history
from dev.example_history import START, items
from dev.sim.reminder import config
from dev.sim.reminder.config import MAIN, destination, selector, topic
from dev.sim.reminder.history import state_update
from tests.support.manual import DOCS, shows, transcript

# Three minutes at 03:00 UTC, and two and a half hours from noon.
BLIP = [*items("blip", [(START + 3 * HOUR, 3 * MINUTE)], MAIN)]
OUTAGE = [*items("db-down", [(START + 12 * HOUR, 150 * MINUTE)], MAIN)]


@pytest.fixture
def save(tmp_path):
    def save(document, name="history.json"):
        (tmp_path / name).write_text(json.dumps(document))
        return tmp_path / name

    return save


@pytest.fixture
def replay(run, save):
    def replay(*options, history=(*BLIP, *OUTAGE)):
        return run("reminder", "replay", save({"AlarmHistoryItems": history}), *options)

    return replay


def totals(figures):
    return figures["episodes"], figures["messages"], figures["pages"]


def plan(*inputs, unknown=None):
    changes = [{"after": {"input": given}, "after_unknown": {"input": unknown}} for given in inputs]
    resources = [{"type": "terraform_data", "name": "settings", "change": c} for c in changes]
    return {"resource_changes": resources}


def known(values, without):
    return {key: value for key, value in values.items() if key != without}


@pytest.mark.parametrize(
    ("assignment", "expected"),
    [
        ("interval=1h", (2, 6, 2)),
        (" Interval = 20 min", (2, 11, 2)),
        ("max_retries=1", (2, 4, 2)),
        ("notify_after=5m", (2, 4, 1)),
        ("notify_on_clear=false", (2, 4, 2)),
        ("flap_window=1d", (2, 4, 2)),
        ("skip_first=true", (2, 3, 1)),
        ("message_format=text", (2, 6, 0)),
        ('group_by=["team"]', (2, 6, 2)),
    ],
)
def test_a_setting_changes_the_counts(replay, assignment, expected):
    result = replay("--json", "--set", assignment).json
    assert totals(result) == expected
    assert [counts["messages"] for counts in result["topics"].values()] == [expected[1]]


def test_the_defaults_are_the_modules():
    ours = settings.build(settings.defaults(), settings.NOWHERE, [f"sns_topic_arn={MAIN}"])
    deployed = records.build(Settings, config.config())
    assert (ours.rulebook, ours.pickups_per_minute) == (
        deployed.rulebook,
        deployed.pickups_per_minute,
    )


def test_night_is_in_the_chosen_zone(replay):
    def at_night(*options):
        result = replay("--json", *options).json
        return (
            result["time_zone"],
            result["night_messages"],
            result["own_actions"]["night_messages"],
        )

    assert at_night() == ("UTC", 2, 2)
    assert at_night("--time-zone", "australia/sydney") == ("Australia/Sydney", 4, 2)


def test_the_worst_hour_need_not_begin_on_the_hour(replay):
    flaps = [(START + (50 + 6 * turn) * MINUTE, MINUTE) for turn in range(4)]
    result = replay("--json", history=[*items("flap", flaps, MAIN), *OUTAGE]).json
    assert result["own_actions"]["worst_hour"] == {"start": flaps[0][0], "messages": 8, "pages": 4}
    assert [row["alarm"] for row in result["noisiest"]] == ["flap", "db-down"]


def test_an_alarm_that_lacked_data_shortly_before_it_fired_is_sparse(replay):
    def messages(minutes_in_ok):
        minutes = [-minutes_in_ok, 0, 5, 200]
        states = pairwise(["INSUFFICIENT_DATA", "OK", "ALARM", "INSUFFICIENT_DATA", "OK"])
        history = [
            {"AlarmName": "errors", "Timestamp": START + minute * MINUTE} | state_update(*change)
            for minute, change in zip(minutes, states, strict=True)
        ]
        return replay("--json", history=history).json["messages"]

    assert (messages(10), messages(90)) == (2, 3)  # The third says that its data has stopped.


def test_a_rate_limit_adds_a_digest(replay):
    storm = [item for name in "abc" for item in items(name, [(START, 30 * MINUTE)], MAIN)]
    limited = ["--set", "limits.messages_per_minute=1", "--set", "notify_on_clear=false"]
    assert totals(replay("--json", *limited, history=storm).json) == (3, 4, 3)


def test_since_counts_back_from_the_end_of_the_file(replay):
    result = replay("--json", "--since", "100m").json
    assert totals(result) == (1, 3, 1)  # It was firing already, and is picked up.
    assert result["own_actions"]["messages"] == 1


def test_order_and_overlap_change_nothing(replay):
    assert replay(history=[*OUTAGE[::-1], *BLIP, *OUTAGE]).out == replay().out


def test_an_item_that_is_cut_short_is_counted_and_left_out(replay):
    cut = BLIP[0] | {"HistoryData": BLIP[0]["HistoryData"][:20]}
    assert "HistoryData cannot be read: 1." in replay(history=[cut, *OUTAGE]).out


def test_a_name_stays_text(replay):
    result = replay(history=[*items("[bold]\x1b[2J", [(START, MINUTE)], MAIN)])
    assert r"[bold]\x1b[2J" in result.out


def test_a_plan_gives_its_rules(replay, save):
    rules = [
        (selector(prefixes=["db-"]), {"escalations": [destination(topic("boss"), "auto", "2h")]})
    ]
    ours = known(config.config(rules=rules), without="queue_url")
    other = config.config() | {"name": "other"}
    path = save(plan(ours, other, {"slots": {}}, unknown={"queue_url": True}), "plan.json")

    assert "one of the plan's reminders: alarmloop, other" in replay("--plan", path).err
    topics = replay("--json", "--plan", path, "--name", "alarmloop").json["topics"]
    assert {arn: totals(counts) for arn, counts in topics.items()} == {
        MAIN: (2, 6, 2),
        topic("boss"): (1, 2, 1),
    }


def test_a_topic_that_the_apply_will_create_has_a_stand_in(replay, save):
    planned = config.config(interval="20m")
    del planned["rulebook"]["default"]["sns_topic_arn"]
    unknown = {"rulebook": {"default": {"sns_topic_arn": True, "escalations": []}}}

    result = replay("--json", "--plan", save(plan(planned, unknown=unknown), "plan.json")).json

    assert totals(result["topics"][settings.stand_in_topic("new topic in sns_topic_arn")]) == (
        2,
        11,
        2,
    )


@pytest.mark.parametrize(
    ("document", "cause"),
    [
        (
            plan(known(config.config(), without="rulebook"), unknown={"rulebook": True}),
            "cannot show the rules before the apply",
        ),
        (plan(config.config() | {"rulebook": {"colour": 1}}), "of another release"),
        (plan(), "the plan has no reminder"),
        ({"values": {}}, "this is not a plan"),
    ],
)
def test_a_plan_that_will_not_do_says_why(replay, save, document, cause):
    result = replay("--plan", save(document, "plan.json"))
    assert (result.code, result.out) == (1, "")
    assert cause in result.err


@pytest.mark.parametrize(
    ("options", "history", "cause"),
    [
        (["--set", "interval=1s"], BLIP, "--set interval takes a duration from 10s to 365d"),
        (["--set", "max_retries=0"], BLIP, "takes a whole number from 1 or auto"),
        (["--set", "rules=[]"], BLIP, "for any other setting, use --plan"),
        (["--time-zone", "Mars"], BLIP, "--time-zone takes a name such as"),
        (["--since", "2030-01-01"], BLIP, "is after the end of the file"),
        ([], [], "it has no alarm history"),
        ([], [{"AlarmName": "cpu", "StateValue": "OK"}], "an item lacks 'Timestamp'"),
        ([], [*BLIP, *items("late", [(START + 500 * DAY, 60)], MAIN)], "more than 400 days"),
    ],
)
def test_a_mistake_is_one_line(replay, options, history, cause):
    result = replay(*options, history=history)
    assert (result.code, result.out, result.err.count("\n")) == (1, "", 1)
    assert cause in result.err


@pytest.mark.parametrize(
    ("name", "ours", "own"),
    [
        ("cli-2026-alb", (1, 2, 1), 3),
        ("cli-2026-local-zone", (1, 2, 1), 2),
        ("boto3-2026-bare-list", (1, 2, 1), 0),
        ("console-2023-create", (0, 0, 0), 0),
    ],
)
def test_real_files(run, shared, name, ours, own):
    path = shared / f"reminder/samples/history/{name}.json"
    result = run("reminder", "replay", path, "--json").json
    assert (totals(result), result["own_actions"]["messages"]) == (ours, own)
    assert not any("cannot be read" in line for line in result["assumptions"])


def test_the_example_is_what_its_script_writes_and_the_manual_shows(run):
    assert example_history.PATH.read_text() == example_history.web_shop_json()
    [(_, shown)] = transcript((DOCS / "doctor-and-replay.md").read_text())
    assert shows(shown, run("reminder", "replay", example_history.PATH).out)


def test_a_file_that_stops_before_its_last_page_gets_a_warning(run, save, tmp_path):
    first, last = {"AlarmHistoryItems": BLIP, "NextToken": "2"}, {"AlarmHistoryItems": OUTAGE}
    assert "more pages" in run("reminder", "replay", save(first)).err
    assert run("reminder", "replay", save([first, last | {"NextToken": None}])).err == ""
