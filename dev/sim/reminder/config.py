"""config.json as modules/reminder writes it. A test in tests/plan keeps the two the same."""

from collections.abc import Sequence
from typing import Any

from alarmloop.durations import parse_duration
from dev.sim.cloud import ACCOUNT, REGION

Json = dict[str, Any]

NAME = "alarmloop-reminder"
QUEUE_URL = f"https://sqs.{REGION}.amazonaws.com/{ACCOUNT}/{NAME}"
STATE_MACHINE_ARN = f"arn:aws:states:{REGION}:{ACCOUNT}:stateMachine:{NAME}"


def topic(name: str, region: str = REGION, account: str = ACCOUNT) -> str:
    return f"arn:aws:sns:{region}:{account}:{name}"


MAIN = topic("main")


def destination(
    arn: str, message_format: str = "event", after: str = "0s", notify_on_clear: bool | None = None
) -> Json:
    tell = message_format == "cloudwatch" if notify_on_clear is None else notify_on_clear
    return {
        "topic": arn,
        "format": message_format,
        "after": parse_duration(after),
        "notify_on_clear": tell,
    }


def selector(
    names: Sequence[str] = (), prefixes: Sequence[str] = (), tags: Json | None = None
) -> Json:
    return {"names": list(names), "prefixes": list(prefixes), "tags": tags or {}}


def policy(
    *,
    to: str = MAIN,
    message_format: str = "event",
    notify_on_clear: bool | None = None,
    escalations: Sequence[Json] = (),
    interval: str = "1h",
    flap_window: str = "0s",
    **others: Any,
) -> Json:
    return {
        "sources": [],
        "destinations": [destination(to, message_format, "0s", notify_on_clear), *escalations],
        "interval": parse_duration(interval),
        "limit": 24,
        "backoff_factor": 1,
        "max_interval": 0,
        "flap_window": parse_duration(flap_window),
        "skip_first": False,
        "quiet_hours": [],
        "ops_item": None,
        "runbook": None,
        **others,
    }


def settings(
    *,
    engine: str = "sqs",
    include: Json | None = None,
    exclude: Json | None = None,
    rules: Sequence[tuple[Json, Json]] = (),
    extra_topics: Sequence[str] = (),
    messages_per_minute: int | None = None,
    **defaults: Any,
) -> Json:
    """What needs no provider. `rules` pairs a selector with the policy settings it overrides."""
    default = policy(**defaults)
    compiled = [
        {"selector": chosen, "policy": policy(**defaults | changes, sources=[f"rules[{index}]"])}
        for index, (chosen, changes) in enumerate(rules)
    ]
    main = default["destinations"][0]
    uses = [
        *default["destinations"],
        *(one for rule in compiled for one in rule["policy"]["destinations"]),
        *(main | {"topic": arn} for arn in extra_topics),
    ]
    topics = {one["topic"]: one | {"after": 0} for one in reversed(uses)}
    return {
        "name": "alarmloop",
        "engine": engine,
        "rulebook": {
            "selection": {
                "include": include or selector(),
                "exclude": exclude or selector(),
                "everything": include is None,
            },
            "default": default,
            "rules": compiled,
            "topics": [topics[arn] for arn in sorted(topics)],
            "messages_per_minute": messages_per_minute,
        },
        "pickups_per_minute": 4,
        "history_retention": parse_duration("90d"),
        "region_names": {},
        "health_topic": main["topic"],
        "count_sends": False,
    }


def config(*, members: Sequence[Json] = (), ack_link: Json | None = None, **options: Any) -> Json:
    chosen = settings(**options)
    return chosen | {
        "partition": "aws",
        "region": REGION,
        "account": ACCOUNT,
        "members": list(members),
        "ack_link": ack_link,
        "ledger_table": "ledger",
        "history_table": "history",
        "queue_url": QUEUE_URL,
        "dead_letter_url": f"{QUEUE_URL}-dead-letters",
        "state_machine_arn": STATE_MACHINE_ARN if chosen["engine"] == "step_functions" else None,
    }
