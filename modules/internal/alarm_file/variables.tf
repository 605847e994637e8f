variable "id" {
  description = "The slot's number, such as 00."
  type        = string
}

variable "text" {
  description = "The file: PutMetricAlarm's arguments, as YAML or JSON. Null if it is not UTF-8."
  type        = string
}

variable "placeholders" {
  description = "The user's own placeholders, which are filled in before the text is decoded."
  type        = map(string)
  default     = {}
}

variable "deferred" {
  description = "The placeholders that the function fills in."
  type        = list(string)
  default     = ["InstanceId"]
}
