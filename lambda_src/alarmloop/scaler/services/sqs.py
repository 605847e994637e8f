"""A queue's length, from SQS itself: CloudWatch has it minutes late, and not for an idle queue."""

from typing import TYPE_CHECKING

from alarmloop import aws

if TYPE_CHECKING:
    from mypy_boto3_sqs import SQSClient


def messages(queue_name: str) -> int:
    """Returns those waiting plus those in flight. Delayed messages need no worker yet."""
    sqs: SQSClient = aws.client("sqs")
    counts = sqs.get_queue_attributes(
        QueueUrl=sqs.get_queue_url(QueueName=queue_name)["QueueUrl"],
        AttributeNames=["ApproximateNumberOfMessages", "ApproximateNumberOfMessagesNotVisible"],
    )["Attributes"]
    waiting = int(counts["ApproximateNumberOfMessages"])
    return waiting + int(counts["ApproximateNumberOfMessagesNotVisible"])
