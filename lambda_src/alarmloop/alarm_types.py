"""DescribeAlarms for every type of alarm, on any boto3 and in any region."""

import json
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

from botocore.awsrequest import AWSResponse
from botocore.exceptions import ClientError

from alarmloop import aws
from alarmloop.records import Json

if TYPE_CHECKING:
    from mypy_boto3_cloudwatch import CloudWatchClient

OLDER_ALARM_TYPES: Any = ["MetricAlarm", "CompositeAlarm"]
ALARM_TYPES: Any = [*OLDER_ALARM_TYPES, "LogAlarm"]


def describe_all_types(
    cloudwatch: "CloudWatchClient", request: Json
) -> tuple[list[Json], str | None]:
    """Returns one page of alarms, and the token for the next. The request may name the types."""
    cloudwatch.meta.events.register(
        "after-call.*.DescribeAlarms", _add_log_alarms, unique_id="log alarms"
    )
    try:
        page: Any = cloudwatch.describe_alarms(**{"AlarmTypes": ALARM_TYPES} | request)
    except ClientError as error:
        if not aws.error_code(error).startswith(("Validation", "InvalidParameter")):
            raise
        # A region may refuse the type LogAlarm.
        page = cloudwatch.describe_alarms(**{"AlarmTypes": OLDER_ALARM_TYPES} | request)
    records = [alarm for kind in ALARM_TYPES for alarm in page.get(f"{kind}s", ())]
    return records, page.get("NextToken")


def _add_log_alarms(http_response: AWSResponse, parsed: dict[str, Any], **_: object) -> None:
    """Lambda's boto3 may predate log alarms. It would drop them, and they would look deleted."""
    if "LogAlarms" not in parsed and b'"LogAlarms"' in http_response.content:
        parsed["LogAlarms"] = [
            {
                key: datetime.fromtimestamp(value, UTC) if key.endswith("Timestamp") else value
                for key, value in record.items()
            }
            for record in json.loads(http_response.content).get("LogAlarms", ())
        ]
