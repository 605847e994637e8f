variable "durations" {
  description = "Durations as people write them, such as `1h30m`, under any keys."
  type        = map(string)
}
