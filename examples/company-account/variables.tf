variable "sns_topic_arn" {
  description = "Where reminders, the scaler's actions and health alarms go."
  type        = string
}

variable "permissions_boundary_arn" {
  description = "The policy that bounds every role."
  type        = string
}

variable "kms_key_arn" {
  description = "The key for tables, queues and logs."
  type        = string
}

variable "vpc" {
  description = "Subnets that reach AWS's APIs, through NAT or endpoints."
  type        = object({ subnet_ids = list(string), security_group_ids = list(string) })
}

variable "tags" {
  description = "Tags for everything."
  type        = map(string)
}
