variable "sns_topic_arn" {
  description = "Where reminders go."
  type        = string
}

variable "hub" {
  description = "Where the reminder runs."
  type        = object({ profile = string, region = string })
}

variable "member" {
  description = "Another account whose alarms it watches."
  type        = object({ profile = string, region = string, account_id = string })
}
