Namespace: "{Namespace}"
MetricName: CPUUtilization
Statistic: Average
Unit: Percent
Period: 10
EvaluationPeriods: 3
ComparisonOperator: GreaterThanOrEqualToThreshold
Threshold: 75
