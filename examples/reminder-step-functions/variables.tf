variable "sns_topic_arn" {
  description = "Where reminders go."
  type        = string
}

variable "alarm_name_prefixes" {
  description = "Alarms whose names begin with any of these are repeated."
  type        = list(string)
}

variable "interval" {
  description = "Time between reminders."
  type        = string
  default     = "24h"
}
