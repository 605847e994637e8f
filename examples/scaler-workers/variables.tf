variable "name" {
  description = "Names the fleet, its queue and its scaler."
  type        = string
  default     = "jobs"
}

variable "subnet_ids" {
  description = "Subnets that reach SQS and Systems Manager, by a NAT gateway or by VPC endpoints."
  type        = list(string)
}

variable "ami" {
  description = "An image with the Systems Manager agent, and a systemd unit named worker that starts at boot."
  type        = string
}

variable "instance_type" {
  description = "One without instance-store disks, which a stop would erase."
  type        = string
  default     = "m7g.medium"
}

variable "instances" {
  description = "The size of the fleet, stopped instances included."
  type        = number
  default     = 20
}

variable "jobs_per_instance" {
  description = "How many jobs one instance works on at once."
  type        = number
  default     = 1
}

variable "longest_job_minutes" {
  description = "A job's message stays hidden from other workers for this long."
  type        = number
  default     = 55
}

variable "warmup" {
  description = "How long an instance needs from its start until it takes jobs."
  type        = string
  default     = "1m"
}

variable "outside_start_grace" {
  description = "How long a new instance is left running, so that its set-up can finish."
  type        = string
  default     = "30m"
}

variable "scale_in_delay" {
  description = "How long the load must stay low before an instance is stopped."
  type        = string
  default     = "2m"
}
