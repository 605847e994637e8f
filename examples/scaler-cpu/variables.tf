variable "fleet_tags" {
  description = "Instances with all of these tags are in the fleet."
  type        = map(string)
}

variable "min_instances" {
  description = "The fewest that serve."
  type        = number
  default     = 2
}

variable "target_group_arns" {
  description = "Groups that an instance joins after a start and leaves before a stop."
  type        = list(string)
  default     = []
}

variable "allow_undrained_stops" {
  description = "Without a target group, stop instances anyway, which ends their sessions and jobs."
  type        = bool
  default     = false
}

variable "observe_only" {
  description = "Decide and record, but change no instance."
  type        = bool
  default     = false
}
