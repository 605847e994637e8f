variable "instances" {
  description = "The size of the fleet, stopped instances included."
  type        = number
  default     = 6
}
