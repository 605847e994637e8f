variable "windows" {
  description = "Weekly windows, under any keys. No days means every day; no times, the whole day. With `dates`, it opens only on those, and never on `except_dates`."
  type = map(object({
    days         = optional(list(string), ["mon-sun"])
    start        = optional(string, "00:00")
    end          = optional(string, "24:00")
    time_zone    = optional(string, "UTC")
    dates        = optional(list(string), [])
    except_dates = optional(list(string), [])
  }))
}
