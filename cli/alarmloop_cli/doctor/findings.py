"""Everything that a doctor can find, worst first."""

import json
import re
from enum import Enum
from typing import NamedTuple

CRITICAL, WARNING = "critical", "warning"  # A critical one would lose a page or harm an instance.

# What ends a quoted word or expands in one, in some shell, and JSON's own escaped \ and ".
_SPECIAL_TO_A_SHELL = re.compile(r"""\\[\\"]|['`$!%&|<>^\x7f]""")


class Problem(Enum):
    """Each row has its severity, what is wrong, what that costs, and the fix."""

    # fmt: off
    ROLE_DENIED = CRITICAL, "The function's role is denied an action that it needs", (
        "That part of its work fails each time."
    ), "Allow all of role_policy_json in the role's policy and in its permissions boundary."
    FUNCTION_OFF = CRITICAL, "The function is switched off", (
        "It sends nothing and changes nothing."
    ), "Remove a reserved concurrency of 0. An apply restores the queue's mapping."
    HEALTH_ALARM_FIRING = CRITICAL, "One of alarmloop's health alarms is firing", (
        "The deployment is not doing all of its work."
    ), "Run the `status` command, and read the function's log."
    METRICS_MISSING = CRITICAL, "The function's metrics do not reach CloudWatch", (
        "Either it does not run, or its health alarms cannot see it fail."
    ), "Check that its schedule is enabled, and that it can write to its log group."
    HEARTBEAT_BROKEN = CRITICAL, "The heartbeat alarm does not work", (
        "If the function stops, nobody is told."
    ), "Apply again. If the alarm stays without data, please report that as a bug."
    TOPIC_MISSING = CRITICAL, "A topic does not exist", (
        "Every message to it is lost."
    ), "Correct its name, region or account wherever it is named, or create it."
    TOPIC_UNHEARD = CRITICAL, "A topic has no confirmed subscriber", (
        "Every message to it is lost, and SNS reports success."
    ), "Subscribe someone, and have them confirm."
    TOPIC_CLOSED = CRITICAL, "A topic's policy refuses the messages", (
        "They are lost."
    ), "Allow sns:Publish to cloudwatch.amazonaws.com, and remove any statement that denies it."
    KEY_UNUSABLE = CRITICAL, "A KMS key is disabled or deleted", (
        "A topic under it takes no message, and an instance under it cannot start."
    ), "Enable the key, after cancelling any deletion, or move to another key."
    KEY_CLOSED = CRITICAL, "CloudWatch may not use a topic's key", (
        "Alarms' own messages to the topic are lost."
    ), "Use a key of yours that allows cloudwatch.amazonaws.com to Decrypt and GenerateDataKey*."
    ACTION_FAILED = CRITICAL, "An alarm action failed the last time that it ran", (
        "Nobody was told, and the next alarm is likely to fail too."
    ), "Check that the target exists, and that its policy allows CloudWatch."
    RAW_DELIVERY = CRITICAL, "PagerDuty or Amazon Q has raw message delivery", (
        "It drops the messages, and SNS reports success."
    ), "Turn raw message delivery off for the subscription."
    FORMAT_DROPPED = CRITICAL, "PagerDuty or Amazon Q is sent a format that it cannot read", (
        "It drops the reminder's messages, and SNS reports success."
    ), 'Set message_format = "auto" for this topic.'
    FILTER_DROPS = CRITICAL, "A subscription filters on attributes that the messages lack", (
        "That subscriber gets none of them."
    ), 'Remove the filter, or filter on the body. Only the format "event" has attributes.'
    NOTHING_WATCHED = CRITICAL, "The reminder watches none of the alarms", (
        "Nobody is reminded of anything."
    ), "Check the names, prefixes and tags in its settings. Letter case counts."
    TAG_NEARLY_MATCHES = CRITICAL, "An alarm's tag is spelt differently from the settings", (
        "The alarm is not watched, goes to another topic, or waits for quiet hours to end."
    ), "Correct the tag. Letter case, spaces and punctuation all count."
    JOINS_GROUP = CRITICAL, "A running instance would join a target group that it is not in", (
        "It would get requests that are meant for others, and they may be stopped in its favour."
    ), "Give each service a tag and a scaler of its own, or tag the instance alarmloop:excluded."
    VOLUME_KEY = CRITICAL, "Volumes are under a key that the scaler may not use", (
        "The scaler would stop those instances, and could not start them again."
    ), "Add the key to ebs_kms_key_arns."

    ORGANIZATION_DENIES = WARNING, "An organization's policy may deny the function an action", (
        "If it does, that part of the function's work fails each time."
    ), "Check the service control policies. IAM's simulator can misjudge their conditions."
    DELIVERIES_FAILED = WARNING, "AWS counted failed deliveries in the last day", (
        "Messages came late, or not at all."
    ), "Find the time in that metric, and check the subscriber's or target's permissions and log."
    SUBSCRIBER_PENDING = WARNING, "A subscriber has not confirmed, or SNS has suspended it", (
        "That subscriber gets nothing."
    ), "Subscribe it again, and have it confirm."
    ACTIONS_DISABLED = WARNING, "An alarm's actions are disabled", (
        "If it fires, neither CloudWatch nor the reminder tells anyone."
    ), "Enable its actions, or delete it. A silence ends by itself."
    LONG_IN_ALARM = WARNING, "An alarm has been in ALARM for over a week", (
        "It cannot fire again, so it hides the next real fault."
    ), "Mend the cause or the threshold, or delete the alarm."
    LONG_WITHOUT_DATA = WARNING, "An alarm has had no data for over two weeks", (
        "Its metric is probably gone, and then it can never fire."
    ), "Correct its metric or delete it. If silence is normal, treat missing data as notBreaching."
    CHAT_BESIDE_PAGER = WARNING, "Amazon Q shares a topic with another HTTPS subscriber", (
        "Both get the pager's format, which Amazon Q may not accept from the reminder."
    ), 'Give Amazon Q a topic of its own, with message_format = "chatbot".'
    DOUBLED_ACTION = WARNING, "An alarm's own action notifies the same topic as the reminder", (
        "The first message comes twice, and no silence stops the alarm's own."
    ), "Remove the alarm's action, or set skip_first = true."
    LOW_CONCURRENCY = WARNING, "The account can run very few Lambda functions at once", (
        "A few busy functions can keep this one from running."
    ), "Ask for more concurrent executions in Service Quotas."
    NO_INSTANCES = WARNING, "The fleet has no instances", (
        "There is nothing to start or stop."
    ), "Check the region and the tags. Letter case counts."
    SCALER_PROBLEM = WARNING, "The scaler is not following the load", (
        "The fleet may be too small, or larger than it needs to be."
    ), "Run `alarmloop scaler status`, which says more."
    BLIND_SLOT = WARNING, "A slot has no data", (
        "The fleet cannot grow on that signal. Unless the slot is ignored, it never shrinks."
    ), "Check the alarm's or queue's name, and the metric's dimensions."
    GROUP_MISSING = WARNING, "A target group does not exist", (
        "Instances that the scaler starts do not join it."
    ), "Correct target_group_arns."
    NO_DRAIN = WARNING, "Nothing would show that an instance's work is done", (
        "The scaler stops no instance, and so saves nothing."
    ), "Use a target group, hooks.before_stop or an sqs: slot, or set allow_undrained_stops."
    NO_AGENT = WARNING, "Systems Manager cannot reach an instance", (
        "No hook can run on it."
    ), "Run the SSM agent, with a profile that has AmazonSSMManagedInstanceCore."
    ZONE_NOT_ENABLED = WARNING, "An instance is in a zone that its load balancer does not use", (
        "It gets no traffic, so it adds no capacity."
    ), "Give the load balancer a subnet in that zone."
    PUBLIC_ADDRESS = WARNING, "A stop would change an instance's public address", (
        "Whatever uses the address breaks, and Terraform may plan to replace the instance."
    ), "Use an Elastic IP, or put associate_public_ip_address in the instance's ignore_changes."
    INSTANCE_STORE = WARNING, "A stop would erase an instance's local disks", (
        "The scaler never stops it, so it saves nothing."
    ), "If the disks hold nothing that a start needs, set allow_instance_store_loss."
    STOP_PROTECTION = WARNING, "An instance has stop protection", (
        "The scaler drains it in vain, every few hours."
    ), "Turn the protection off, or tag the instance alarmloop:protected."
    UNSTOPPABLE = WARNING, "EC2 cannot stop this kind of instance", (
        "The scaler drains it in vain, every few hours."
    ), "Tag it alarmloop:protected, or replace it with a kind that can stop."
    OTHER_BALANCER = WARNING, "An instance takes traffic that the scaler cannot drain", (
        "The scaler never stops it, so it saves nothing."
    ), "Add the group to target_group_arns. A Classic Load Balancer must be replaced."
    LEFT_ALONE = WARNING, "Something else manages an instance", (
        "The scaler never starts or stops it."
    ), "Remove the fleet's tags from it, or tag it alarmloop:excluded."
    CPU_CREDITS = WARNING, "A burstable instance is in standard credit mode", (
        "When its credits run out, it slows down while its CPU looks idle."
    ), "Use unlimited mode, which can cost more, or a type that is not burstable."
    EVEN_SPREAD = WARNING, "A target group spreads load evenly over unequal instances", (
        "The smallest fill first, so the larger ones' capacity is wasted."
    ), "Use one size, or an Application Load Balancer with least outstanding requests."
    FIFO_QUEUE = WARNING, "A slot measures a FIFO queue", (
        "Workers beyond the number of message groups are started, and stay idle."
    ), "Set max_instances to no more than the number of message groups."
    BAD_TAG = WARNING, "An alarmloop: tag cannot be read", (
        "The tag is ignored."
    ), "Correct or remove it."
    # fmt: on

    def __init__(self, severity: str, words: str, cost: str, fix: str) -> None:
        self.severity, self.words, self.cost, self.fix = severity, words, cost, fix

    @property
    def code(self) -> str:
        return self.name.lower()

    def found(self, subject: str, detail: str = "", command: str = "") -> "Finding":
        return Finding(self, subject, detail, command)


class Finding(NamedTuple):
    problem: Problem
    subject: str  # An alarm's name, an instance's id, or an ARN.
    detail: str
    command: str  # That makes the fix, where one can.


class NotChecked(NamedTuple):
    what: str
    reason: str
    subject: str = ""


def aws_command(operation: str, region: str, **request: object) -> str:
    """Returns a command in which no name means anything to a shell, or to the AWS CLI.

    As an option's value, even a quoted name could be taken for another option, or for a file://.
    """
    text = _SPECIAL_TO_A_SHELL.sub(lambda found: f"\\u{ord(found[0][-1]):04x}", json.dumps(request))
    return f"aws {operation} --region {region} --cli-input-json '{text}'"
