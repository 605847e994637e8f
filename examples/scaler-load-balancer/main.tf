# Scales on the response time of two load balancers, as well as on CPU. With Divider=1 a slot is
# not divided by the number of instances, so either load balancer alone can grow the fleet.

resource "aws_cloudwatch_metric_alarm" "response_time" {
  count = 2

  alarm_name          = "api-response-time-${count.index + 1}"
  namespace           = "AWS/ApplicationELB"
  metric_name         = "TargetResponseTime"
  dimensions          = { LoadBalancer = var.load_balancers[count.index] }
  statistic           = "Average"
  period              = 60
  evaluation_periods  = 2
  comparison_operator = "GreaterThanOrEqualToThreshold"
  threshold           = var.slow_seconds
  # A load balancer with no traffic reports nothing. Here that means idle, not blind.
  treat_missing_data = "notBreaching"
}

module "scaler" {
  source = "../../modules/scaler"

  name              = "api"
  fleet_tags        = var.fleet_tags
  target_group_arns = var.target_group_arns
  observe_only      = var.observe_only

  # Slot 00 keeps its default, CPU. AlarmGroup counts only the slower of the two.
  alarm_slots = {
    "01" = "alarmname:${aws_cloudwatch_metric_alarm.response_time[0].alarm_name},BaselineThreshold=${var.idle_seconds},Divider=1,AlarmGroup=latency"
    "02" = "alarmname:${aws_cloudwatch_metric_alarm.response_time[1].alarm_name},BaselineThreshold=${var.idle_seconds},Divider=1,AlarmGroup=latency"
  }
}
