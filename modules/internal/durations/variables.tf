variable "durations" {
  description = "Durations and their bounds in seconds. A key is the name that the user knows, such as `rules[0].interval`."
  type = map(object({
    value = string
    min   = optional(number, 0)
    max   = optional(number, 31536000)
  }))
}
