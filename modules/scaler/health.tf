# These need no working function: CloudWatch itself tells of them.

locals {
  health_alarms = {
    ticks-stopped = {
      description = "The scaler has finished no tick for 10 minutes, so the fleet stays as it is. See the function's log."
      metric      = "Problems"
      statistic   = "SampleCount"
      comparison  = "LessThanThreshold"
      period      = 60
      periods     = 10
      missing     = "breaching"
    }
    # One failure holds an instance back for 5 minutes, so this takes several in a row.
    starts-failing = {
      description = "Instances have kept failing to start for 15 minutes. `alarmloop scaler status` gives each one's reason."
      metric      = "FailedStarts"
      statistic   = "Maximum"
      comparison  = "GreaterThanOrEqualToThreshold"
      period      = 300
      periods     = 3
      missing     = "notBreaching"
    }
    needs-attention = {
      description = "For 30 minutes a slot has had no data, or a call to AWS has kept failing. `alarmloop scaler status` says which."
      metric      = "Problems"
      statistic   = "Minimum"
      comparison  = "GreaterThanOrEqualToThreshold"
      period      = 300
      periods     = 6
      missing     = "notBreaching"
    }
  }
}

resource "aws_cloudwatch_metric_alarm" "health" {
  for_each = local.health_alarms

  alarm_name          = "${local.alarm_prefix}${each.key}"
  alarm_description   = each.value.description
  namespace           = "alarmloop"
  metric_name         = each.value.metric
  dimensions          = { Scaler = var.name }
  statistic           = each.value.statistic
  comparison_operator = each.value.comparison
  threshold           = 1
  period              = each.value.period
  evaluation_periods  = each.value.periods
  treat_missing_data  = each.value.missing
  alarm_actions       = compact([local.health_topic_arn])
  # A pager that never hears OK swallows the next incident. The topic for actions is spared the
  # OK that CloudWatch also sends when an alarm is new.
  ok_actions = var.health_topic_arn == null ? [] : [local.health_topic_arn]
  tags       = var.tags

  # By then the function has published a first datapoint.
  depends_on = [aws_cloudwatch_event_target.this]

  lifecycle {
    precondition {
      condition     = try(split(":", local.health_topic_arn)[3] == local.region, true)
      error_message = "health_topic_arn must be a topic in ${local.region}: an alarm cannot publish to another region."
    }
  }
}
