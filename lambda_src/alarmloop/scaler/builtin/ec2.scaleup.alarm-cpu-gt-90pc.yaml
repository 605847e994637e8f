AlarmDescription: CPU of {InstanceId} is at or above 90%
Namespace: AWS/EC2
MetricName: CPUUtilization
Statistic: Average
Unit: Percent
Period: 60
ComparisonOperator: GreaterThanOrEqualToThreshold
Threshold: 90
EvaluationPeriods: 2
DatapointsToAlarm: 2
TreatMissingData: missing
