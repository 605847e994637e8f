# Repeats the chosen alarms' events to a topic that you already have.

module "reminder" {
  source = "../../modules/reminder"

  name          = "remind-sqs"
  sns_topic_arn = var.sns_topic_arn
  alarm_names   = var.alarm_names
  interval      = var.interval
  max_retries   = var.max_retries
}
