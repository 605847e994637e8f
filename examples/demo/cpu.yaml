# Like the built-in CPU alarm, but on a 10-second metric that the demo can publish.
Namespace: Demo
MetricName: CPUUtilization
Dimensions:
  - Name: InstanceId
    Value: "{InstanceId}"
Statistic: Average
Unit: Percent
Period: 10
EvaluationPeriods: 3
ComparisonOperator: GreaterThanOrEqualToThreshold
Threshold: 75
