from datetime import UTC, datetime

from dev.sim.cloud import AwsError

MEMORY_SLOT = "internal:ec2.scaleup.alarm-memory-gt-66pc.yaml,BaselineThreshold=0"


def acted(answers, action):
    """Returns the instances that these ticks took this action on, in order."""
    taken = [step for answer in answers for step in answer.get("actions", [])]
    return [key for step in taken if step["action"] == action for key in step["instances"]]


def ids(machines):
    return {machine.id for machine in machines}


def fail(world, operation, code="Throttling"):
    """Every such call fails until the returned function is called."""

    def hook(call):
        if call.operation == operation:
            raise AwsError(code)

    world.cloud.before.append(hook)
    return lambda: world.cloud.before.remove(hook)


def alarm_event(world):
    sent = f"{datetime.fromtimestamp(world.cloud.now, UTC):%Y-%m-%dT%H:%M:%SZ}"
    return {"detail-type": "CloudWatch Alarm State Change", "time": sent, "detail": {}}


def always_a_problem(answers, words):
    """The alarm for problems fires only if every tick has one."""
    return all(any(words in problem for problem in answer["problems"]) for answer in answers)


def row(world, machine):
    return next(
        instance
        for instance in world.command("status")["instances"]
        if instance["id"] == machine.id
    )


def history(world, action):
    return [entry for entry in world.command("history")["entries"] if entry["action"] == action]


def external_alarm(world, name, value=None, **fields):
    """An alarm of the user's, whose metric shows `value()` each minute."""
    alarm = {
        "AlarmName": name,
        "Namespace": "App",
        "MetricName": name,
        "Statistic": "Average",
        "Period": 60,
        "EvaluationPeriods": 2,
        "ComparisonOperator": "GreaterThanThreshold",
        "Threshold": 100.0,
    }
    world.cloudwatch.put_metric_alarm(**alarm | fields)
    if value:
        publish = world.cloudwatch.publish
        world.each_minute.append(lambda minute: publish("App", name, {}, minute, value()))


def report_per_instance(world, value, namespace="CWAgent", name="mem_used_percent", **dimensions):
    def report(minute):
        for machine in world.running:
            where = {"InstanceId": machine.id, **dimensions}
            world.cloudwatch.publish(namespace, name, where, minute, value)

    world.each_minute.append(report)
