"""What format 2 stored must go on working. Never edit the sample: add another format's."""

import json
from pathlib import Path

from dev.sim.reminder.config import STATE_MACHINE_ARN, destination
from tests.aws.reminder.test_upgrades import as_item
from tests.aws.reminder.world import PAGER

STORED = json.loads((Path(__file__).parents[2] / "fixtures/reminder/format_2.json").read_text())
TABLES = ("ledger", "history", "outbox")


def test_what_format_2_stored_still_works(world):
    """At 12:13:10, "new" waits in the outbox, and the other four have been announced or held."""
    for time, name in (("12:00", "acked"), ("12:00", "loud"), ("12:00", "snoozed")):
        world.fire(time, name)
    world.fire("12:12", "silenced")
    world.fire("12:13", "new")
    world.until("12:13:10")
    for table in TABLES:
        for item in STORED[table]:
            getattr(world.tables, table).put_item(Item=as_item(item))
    for body in STORED["messages"]:
        world.queue.put(json.dumps(body))
    world.until("12:13:12")
    world.apply(message_format="text", escalations=[destination(PAGER, "cloudwatch", "5m")])
    world.stack.states.start_execution(STATE_MACHINE_ARN, "old", json.dumps(STORED["execution"]))

    (new,) = world.command("status", selector={"names": ["new"]})["episodes"]
    assert new["destinations"][0]["error"] == "InternalError: simulated"
    (loud,) = world.command("status", selector={"names": ["loud"]})["episodes"]
    assert loud["destinations"][0]["sent"] == 2  # Only the outbox knew of the second.

    world.until("12:15")
    rows = {
        row["alarm"]: (row["sent"], row["paused"]) for row in world.command("status")["episodes"]
    }
    assert rows == {
        "acked": (1, "acknowledged by ana"),
        "loud": (2, None),
        "new": (1, None),
        "silenced": (0, "silenced by ana"),
        "snoozed": (1, "snoozed by ana"),
    }
    (ended,) = world.command("history", cursor="history:")["episodes"]
    assert ended["alarm"] == "gone"
    done = world.command("ack_message", message=STORED["message_id"], by="ben")
    assert {row["alarm"] for row in done["changed"]} == {"loud", "snoozed"}
    world.clear("12:20", "loud")
    world.until("12:21")
    assert len(world.notices(PAGER)) == 1
    assert not world.queue.dead_letters
