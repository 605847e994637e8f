"""A queue's length, from SQS itself: CloudWatch has it minutes late, and not for an idle queue."""

from typing import TYPE_CHECKING, Final

from alarmloop import aws
from alarmloop.scaler.core.signals.score import Messages

if TYPE_CHECKING:
    from mypy_boto3_sqs import SQSClient

_COUNTS: Final = (
    "ApproximateNumberOfMessages",
    "ApproximateNumberOfMessagesNotVisible",
    "ApproximateNumberOfMessagesDelayed",
)


def messages(queue_name: str) -> Messages:
    sqs: SQSClient = aws.client("sqs")
    url = sqs.get_queue_url(QueueName=queue_name)["QueueUrl"]
    counts = sqs.get_queue_attributes(QueueUrl=url, AttributeNames=_COUNTS)["Attributes"]
    return Messages(*(int(counts[name]) for name in _COUNTS))
