AlarmDescription: Memory use of {InstanceId} is at or above 66%
Namespace: CWAgent
MetricName: mem_used_percent
Statistic: Average
Unit: Percent
Period: 60
ComparisonOperator: GreaterThanOrEqualToThreshold
Threshold: 66
EvaluationPeriods: 2
DatapointsToAlarm: 2
TreatMissingData: missing
