# A root that every release must accept. The test puts each in turn in ./alarmloop.

variable "prefix" { type = string }

locals {
  engines = { first = "sqs", second = "step_functions" }
}

resource "aws_sns_topic" "this" {
  for_each = local.engines

  name = "${var.prefix}-${each.key}"
}

module "reminder" {
  source   = "./alarmloop/modules/reminder"
  for_each = local.engines

  name                = "${var.prefix}-${each.key}"
  engine              = each.value
  sns_topic_arn       = aws_sns_topic.this[each.key].arn
  alarm_name_prefixes = ["${var.prefix}/"]
  message_format      = "event"
  interval            = "10s"
  max_retries         = null
}

module "scaler" {
  source = "./alarmloop/modules/scaler"

  name = var.prefix
}

output "stack" {
  value = {
    topics    = { for key, topic in aws_sns_topic.this : key => topic.arn }
    reminders = { for key, reminder in module.reminder : key => reminder.function_name }
    scaler    = module.scaler.function_name
  }
}
