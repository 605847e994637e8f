"""A DescribeAlarms record for each kind of alarm, and words that any message about it must hold."""

from dev.sim.reminder.cloudwatch import CPU

CONDITION = {"EvaluationPeriods": 3, "ComparisonOperator": "GreaterThanThreshold", "Threshold": 5.0}
ERRORS = {
    "Id": "m1",
    "MetricStat": {
        "Metric": {
            "Namespace": "AWS/Lambda",
            "MetricName": "Errors",
            "Dimensions": [{"Name": "FunctionName", "Value": "checkout"}],
        },
        "Period": 60,
        "Stat": "Sum",
    },
}
BAND = {
    "EvaluationPeriods": 2,
    "ComparisonOperator": "LessThanLowerOrGreaterThanUpperThreshold",
    "ThresholdMetricId": "ad1",
    "Metrics": [
        ERRORS,
        {"Id": "ad1", "Expression": "ANOMALY_DETECTION_BAND(m1, 2)", "Label": "ok"},
    ],
}
RATE = [ERRORS | {"ReturnData": False}, {"Id": "e1", "Expression": "RATE(m1)", "Label": "rate"}]
INSIGHTS = [{"Id": "q1", "Expression": "SELECT MAX(Depth) FROM Queues", "Period": 60}]
LOGS = {
    "QueryString": "filter status = 500",
    "AggregationExpression": "count(*)",
    "LogGroupIdentifiers": ["/shop/web"],
}
PERCENTILE = {name: value for name, value in CPU.items() if name != "Statistic"}

KINDS = {
    "metric": (CPU, "CPUUtilization"),
    "percentile": (PERCENTILE | {"ExtendedStatistic": "p99"}, "p99"),
    "math": (CONDITION | {"Metrics": RATE}, "RATE(m1)"),
    "anomaly": (BAND, "ANOMALY_DETECTION_BAND"),
    "insights": (CONDITION | {"Metrics": INSIGHTS}, "SELECT MAX(Depth)"),
    "composite": ({"AlarmRule": "ALARM(web) AND ALARM(db)"}, "ALARM(web) AND ALARM(db)"),
    "log": (CONDITION | {"ScheduledQueryConfiguration": LOGS}, "filter status = 500"),
    "promql": ({"EvaluationCriteria": {"PromQLCriteria": {"Query": "up == 0"}}}, "up == 0"),
}
