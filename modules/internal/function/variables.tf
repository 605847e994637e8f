variable "name" {
  description = "The public module's `name` variable."
  type        = string
}

variable "package" {
  description = "The folder under lambda_src/alarmloop whose handler.handler is run: reminder, scaler or ackpage."
  type        = string
}

variable "imports" {
  description = "Patterns for the other files under lambda_src/alarmloop that the package imports."
  type        = list(string)
  default     = []
}

variable "serves_commands" {
  description = "Whether the alarmloop command talks to this function."
  type        = bool
  default     = true
}

variable "description" {
  description = "What the function does, for the console."
  type        = string
}

variable "config" {
  description = "The settings that the function reads from config.json."
  type        = any
}

variable "statements" {
  description = "IAM statements, as objects. Those for logs and the VPC are added here."
  type        = any
}

variable "timeout_seconds" {
  description = "The function's timeout."
  type        = number
}

variable "function" {
  description = "The public module's `function` variable."
  type = object({
    memory_mb          = number
    log_retention_days = number
    layers             = list(string)
    vpc                = object({ subnet_ids = list(string), security_group_ids = list(string), clean_up_interfaces = optional(bool, false) })
  })
}

variable "iam" {
  description = "The public module's `iam` variable."
  type = object({
    permissions_boundary = optional(string)
    path                 = optional(string, "/")
    existing_role        = optional(object({ arn = string }))
  })
}

variable "kms_key_arn" {
  description = "A key for the log group."
  type        = string
}

variable "tags" {
  description = "Tags for everything."
  type        = map(string)
}
