# Every alarm goes to chat, less often as it ages, and not at night. Alarms tagged critical
# ignore the night, and page someone if nobody acknowledges them in half an hour.

module "reminder" {
  source = "../../modules/reminder"

  name             = "on-call"
  all_alarms       = true
  sns_topic_arn    = var.chat_topic_arn
  message_format   = "chatbot"
  health_topic_arn = var.pager_topic_arn
  backoff          = { max_interval = "8h" }
  quiet_hours      = [{ start = "22:00", end = "07:00", time_zone = var.time_zone }]
  ack_link         = { enabled = true }

  rules = [{
    name        = "critical"
    alarm_tags  = { severity = "critical" }
    interval    = "10m"
    max_retries = "unlimited"
    quiet_hours = []
    escalations = [{ sns_topic_arn = var.pager_topic_arn, after = "30m", message_format = "cloudwatch" }]
    ops_item    = { after = "2h" }
  }]
}
