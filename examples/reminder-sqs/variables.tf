variable "sns_topic_arn" {
  description = "Where reminders go."
  type        = string
}

variable "alarm_names" {
  description = "The alarms to repeat."
  type        = list(string)
}

variable "interval" {
  description = "Time between reminders."
  type        = string
  default     = "1h"
}

variable "max_retries" {
  description = "Notifications for one stay in ALARM, the first included. With null, they go on until it clears."
  type        = number
  default     = 24
}
