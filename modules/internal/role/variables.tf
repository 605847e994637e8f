variable "name" {
  description = "Up to 48 characters. The region is added, since role names are global."
  type        = string
}

variable "service" {
  description = "The service principal that assumes the role, such as lambda.amazonaws.com."
  type        = string
}

variable "statements" {
  description = "IAM statements, as objects."
  type        = any
}

variable "iam" {
  description = "The public module's `iam` variable."
  type = object({
    permissions_boundary = optional(string)
    path                 = optional(string, "/")
    existing_role        = optional(object({ arn = string }))
  })
}

variable "tags" {
  description = "Tags for the role."
  type        = map(string)
}
