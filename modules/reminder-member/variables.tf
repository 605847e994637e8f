variable "hub" {
  description = "The reminder's `hub` output."
  type        = object({ event_bus_arn = string, role_arn = string, reader_role_name = string })
  nullable    = false
}

variable "create_reader_role" {
  description = "Roles are global, so set this to `false` for an account's second and later regions, and in the reminder's own account."
  type        = bool
  default     = true
  nullable    = false
}

variable "iam" {
  description = "A `permissions_boundary` and `path` for the roles, or an `existing_role` for EventBridge to forward with. With a path, give the reader role's ARN in the reminder's `members`."
  type = object({
    permissions_boundary = optional(string)
    path                 = optional(string, "/")
    existing_role        = optional(object({ arn = string }))
  })
  default  = {}
  nullable = false
}

variable "tags" {
  description = "Tags for everything that the module creates."
  type        = map(string)
  default     = {}
  nullable    = false
}
