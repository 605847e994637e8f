locals {
  units = { d = 86400, h = 3600, m = 60, s = 1 }
  # alarmloop/durations.py reads the same grammar at run time.
  part = "([0-9]{1,9}(?:\\.[0-9]{1,9})?) *(d(?:ays?)?|h(?:rs?|ours?)?|m(?:in(?:ute)?s?)?|s(?:ec(?:ond)?s?)?) *"

  texts = {
    for name, duration in var.durations :
    name => try(replace(lower(trimspace(duration.value)), "/^([0-9]{1,9})$/", "$${1}s"), "")
  }

  seconds = {
    for name, text in local.texts :
    name => can(regex("^(?:${local.part}){1,4}$", text)) ? floor(sum(concat([0.5], [
      for part in regexall(local.part, text) : part[0] * local.units[substr(part[1], 0, 1)]
    ]))) : null
  }

  bounds = {
    for name, duration in var.durations : name => [
      for bound in [duration.min, duration.max] :
      [for unit, size in local.units : "${bound / size}${unit}" if unit == "s" || (bound > 0 && bound % size == 0)][0]
    ]
  }

  problems = [
    for name, duration in var.durations :
    "${name} is ${jsonencode(duration.value)}. It must be from ${join(" to ", local.bounds[name])}, written like \"90s\", \"30m\", \"1h30m\" or \"7d\", or as a number of seconds."
    if duration.value != null && !try(local.seconds[name] >= duration.min && local.seconds[name] <= duration.max, false)
  ]
}
