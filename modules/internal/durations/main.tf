# Converts durations that a variable's validation has checked with problems.tftpl.

locals {
  seconds = {
    for name, text in var.durations : name => text == null ? null : floor(0.5 + sum([
      for part in regexall("([0-9.]+) *([dhm]?)", lower(text)) : part[0] * lookup({ d = 86400, h = 3600, m = 60 }, part[1], 1)
    ]))
  }
}
