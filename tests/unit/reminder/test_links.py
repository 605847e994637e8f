import pytest

from alarmloop.reminder.core.links import console_link


@pytest.mark.parametrize(
    ("partition", "region", "host"),
    [
        ("aws", "eu-west-1", "eu-west-1.console.aws.amazon.com"),
        ("aws-us-gov", "us-gov-west-1", "console.amazonaws-us-gov.com"),
        ("aws-cn", "cn-north-1", "console.amazonaws.cn"),
    ],
)
def test_the_console_of_each_partition(partition, region, host):
    link = console_link(f"arn:{partition}:cloudwatch:{region}:123456789012:alarm:a:b #1")
    assert link == f"https://{host}/cloudwatch/home?region={region}#alarmsV2:alarm/a%3Ab%20%231"
