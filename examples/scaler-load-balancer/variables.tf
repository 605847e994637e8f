variable "fleet_tags" {
  description = "Instances with all of these tags are in the fleet."
  type        = map(string)
}

variable "load_balancers" {
  description = "The two load balancers' ARN suffixes, as app/NAME/ID."
  type        = tuple([string, string])
}

variable "target_group_arns" {
  description = "Their target groups."
  type        = list(string)
}

variable "idle_seconds" {
  description = "The response time with no load, which scores 0."
  type        = number
  default     = 0.2
}

variable "slow_seconds" {
  description = "The response time that scores 1.0, where the fleet grows."
  type        = number
  default     = 0.6
}

variable "observe_only" {
  description = "Decide and record, but change no instance."
  type        = bool
  default     = false
}
