variable "name" {
  description = "The reminder's `name` variable."
  type        = string
}

variable "ledger" {
  description = "The reminder's table."
  type        = object({ name = string, arn = string })
}

variable "function" {
  description = "The reminder's `function` variable."
  type        = any
}

variable "iam" {
  description = "The reminder's `iam` variable, with the page's own existing role, if any."
  type        = any
}

variable "kms_key_arn" {
  description = "The key that encrypts the table and the logs, if any."
  type        = string
}

variable "tags" {
  description = "Tags for everything."
  type        = map(string)
}
