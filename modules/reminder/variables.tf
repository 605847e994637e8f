# A module cannot define a function, and a validation cannot read a local that is made from its
# own variable. So a check that several variables share is a template, which returns a line for
# each problem. checks.tf has the checks that compare one setting with another.
locals {
  check = {
    durations = "${path.module}/../internal/durations/problems.tftpl"
    ids       = "${path.module}/checks/ids.tftpl"
    settings  = "${path.module}/checks/settings.tftpl"
    windows   = "${path.module}/../internal/windows/problems.tftpl"
  }
  time_zones = "${path.module}/../internal/windows/time_zones.txt"

  day = 86400
  duration_bounds = {
    "ack_link.valid_for"   = { min = 60, max = 365 * local.day }
    "ack_timeout"          = { min = 60, max = 365 * local.day, zero = "an acknowledgement that does not lapse" }
    "backoff.max_interval" = { min = 10, max = 365 * local.day }
    "escalations.after"    = { min = 0, max = 365 * local.day }
    "flap_window"          = { min = 0, max = 7 * local.day }
    "history_retention"    = { min = local.day, max = 3650 * local.day }
    "interval"             = { min = 10, max = 365 * local.day }
    "notify_after"         = { min = 0, max = 12 * 3600 }
    "ops_item.after"       = { min = 0, max = 365 * local.day }
  }
}

## Common settings
# An alarm is watched if it matches `all_alarms`, `alarm_names`, `alarm_name_prefixes` or
# `alarm_tags`, so set at least one. Letter case matters, and `*` is not a wildcard.

variable "sns_topic_arn" {
  description = "Where notifications go. It may be FIFO, encrypted, in another region or account, or made in the same apply."
  type        = string
  nullable    = false

  validation {
    condition     = length(templatefile(local.check.ids, { given = { "" = { sns_topic_arn = var.sns_topic_arn } } })) == 0
    error_message = templatefile(local.check.ids, { given = { "" = { sns_topic_arn = var.sns_topic_arn } } })
  }
}

variable "all_alarms" {
  description = "Watch every alarm, except Auto Scaling's, alarmloop's own, and those without actions that a watched composite alarm reads."
  type        = bool
  default     = false
  nullable    = false
}

variable "alarm_names" {
  description = "Watch the alarms with these names, up to 10,000."
  type        = list(string)
  default     = []
  nullable    = false

  validation {
    condition     = length(templatefile(local.check.settings, { given = { "" = { alarm_names = var.alarm_names } } })) == 0
    error_message = templatefile(local.check.settings, { given = { "" = { alarm_names = var.alarm_names } } })
  }
}

variable "alarm_name_prefixes" {
  description = "Watch the alarms whose names begin with any of these."
  type        = list(string)
  default     = []
  nullable    = false

  validation {
    condition     = length(templatefile(local.check.settings, { given = { "" = { alarm_name_prefixes = var.alarm_name_prefixes } } })) == 0
    error_message = templatefile(local.check.settings, { given = { "" = { alarm_name_prefixes = var.alarm_name_prefixes } } })
  }
}

variable "alarm_tags" {
  description = "Watch the alarms that have all of these tags."
  type        = map(string)
  default     = {}
  nullable    = false
}

variable "exclude" {
  description = "Leave out an alarm that has one of these names, one of these prefixes, or all of these tags."
  type = object({
    alarm_names         = optional(list(string), [])
    alarm_name_prefixes = optional(list(string), [])
    alarm_tags          = optional(map(string), {})
  })
  default  = {}
  nullable = false

  validation {
    condition     = length(templatefile(local.check.settings, { given = { "exclude." = var.exclude } })) == 0
    error_message = templatefile(local.check.settings, { given = { "exclude." = var.exclude } })
  }
}

variable "interval" {
  description = "The time between notifications, from `10s` to `365d`."
  type        = string
  default     = "1h"
  nullable    = false

  validation {
    condition     = length(templatefile(local.check.durations, { bounds = local.duration_bounds, given = { "" = { interval = var.interval } } })) == 0
    error_message = templatefile(local.check.durations, { bounds = local.duration_bounds, given = { "" = { interval = var.interval } } })
  }
}

variable "max_retries" {
  description = "How many notifications one stay in ALARM gets, the first included. `auto` sends 24 at the interval, and then one a day. A number stops there. `unlimited` or `null` keeps to the interval."
  type        = string
  default     = "auto"

  validation {
    condition     = length(templatefile(local.check.settings, { given = { "" = { max_retries = var.max_retries } } })) == 0
    error_message = templatefile(local.check.settings, { given = { "" = { max_retries = var.max_retries } } })
  }
}

variable "escalations" {
  description = "Up to 5 more topics, which join the reminders if nobody acknowledges the alarm. Each gets at least one notification, even after `max_retries`."
  type = list(object({
    sns_topic_arn = string
    # How long after the first notification was due, from "0s" to "365d".
    after = string
    # The top-level format is not inherited, but notify_on_clear is.
    message_format  = optional(string, "auto")
    notify_on_clear = optional(bool)
  }))
  default  = []
  nullable = false

  # nonsensitive() is there so that a sensitive ARN does not hide a message about another field.
  validation {
    condition     = length(templatefile(local.check.settings, { given = { "" = { escalations = var.escalations } } })) == 0
    error_message = nonsensitive(templatefile(local.check.settings, { given = { "" = { escalations = var.escalations } } }))
  }

  validation {
    condition     = length(templatefile(local.check.ids, { given = { "" = { escalations = var.escalations } } })) == 0
    error_message = templatefile(local.check.ids, { given = { "" = { escalations = var.escalations } } })
  }

  validation {
    condition     = length(templatefile(local.check.durations, { bounds = local.duration_bounds, given = { "" = { escalations = var.escalations } } })) == 0
    error_message = nonsensitive(templatefile(local.check.durations, { bounds = local.duration_bounds, given = { "" = { escalations = var.escalations } } }))
  }
}

variable "name" {
  description = "Tells this deployment from others in the account, as in `alarmloop reminder status --name NAME`. It begins each resource's name, so changing it makes a new deployment. It has up to 128 letters, digits, hyphens and underscores."
  type        = string
  default     = "alarmloop"
  nullable    = false

  validation {
    condition     = can(regex("^[A-Za-z0-9][A-Za-z0-9_-]{0,127}$", var.name))
    error_message = "name must be 1 to 128 letters, digits, hyphens or underscores, and begin with a letter or digit."
  }
}

## Timing

variable "notify_after" {
  description = "Announce an alarm only once it has been in ALARM for this long, `12h` at most. One that clears sooner is never announced."
  type        = string
  default     = "0s"
  nullable    = false

  validation {
    condition     = length(templatefile(local.check.durations, { bounds = local.duration_bounds, given = { "" = { notify_after = var.notify_after } } })) == 0
    error_message = templatefile(local.check.durations, { bounds = local.duration_bounds, given = { "" = { notify_after = var.notify_after } } })
  }
}

variable "flap_window" {
  description = "An alarm that returns to ALARM within this time, `7d` at most, keeps its count and its acknowledgement. Its OK waits for this long."
  type        = string
  default     = "0s"
  nullable    = false

  validation {
    condition     = length(templatefile(local.check.durations, { bounds = local.duration_bounds, given = { "" = { flap_window = var.flap_window } } })) == 0
    error_message = templatefile(local.check.durations, { bounds = local.duration_bounds, given = { "" = { flap_window = var.flap_window } } })
  }
}

variable "backoff" {
  description = "Multiply the interval by `factor`, from 1.1 to 10, after each notification. It grows up to `max_interval`, which is from the interval to `365d`. In a rule, a factor of 1 turns this off."
  type        = object({ factor = optional(number, 2), max_interval = optional(string, "24h") })
  default     = null

  validation {
    condition     = length(templatefile(local.check.settings, { given = { "" = { backoff = var.backoff } } })) == 0
    error_message = templatefile(local.check.settings, { given = { "" = { backoff = var.backoff } } })
  }

  validation {
    condition     = length(templatefile(local.check.durations, { bounds = local.duration_bounds, given = { "" = { backoff = var.backoff } } })) == 0
    error_message = templatefile(local.check.durations, { bounds = local.duration_bounds, given = { "" = { backoff = var.backoff } } })
  }
}

variable "quiet_hours" {
  description = "Weekly windows in which notifications and escalations wait. An alarm that fires and clears inside one is never announced."
  type = list(object({
    # The days on which it opens, such as ["mon-fri", "sun"]. Every day unless set.
    days = optional(list(string))
    # 24-hour times, such as "22:00". An end at or before the start is on the next day.
    start = string
    end   = string
    # An IANA name, such as "Europe/Berlin".
    time_zone = string
  }))
  default  = []
  nullable = false

  validation {
    condition     = length(templatefile(local.check.windows, { time_zones = local.time_zones, given = { quiet_hours = var.quiet_hours } })) == 0
    error_message = templatefile(local.check.windows, { time_zones = local.time_zones, given = { quiet_hours = var.quiet_hours } })
  }
}

variable "skip_first" {
  description = "Begin one interval after the alarm fires, if the alarm has an enabled SNS action of its own."
  type        = bool
  default     = false
  nullable    = false
}

variable "when_data_is_lost" {
  description = "What happens when a firing alarm's steady data stops. `stop` says so once and ends the repeats, though a pending escalation still goes out. `continue` treats the alarm as still firing."
  type        = string
  default     = "stop"
  nullable    = false

  validation {
    condition     = length(templatefile(local.check.settings, { given = { "" = { when_data_is_lost = var.when_data_is_lost } } })) == 0
    error_message = templatefile(local.check.settings, { given = { "" = { when_data_is_lost = var.when_data_is_lost } } })
  }
}

## Messages and acknowledgements

variable "message_format" {
  description = "`auto` gives each kind of subscriber a body that it can read. The others are `event` (EventBridge's event), `cloudwatch` (what an alarm action sends), `chatbot` (for Slack) and `text`."
  type        = string
  default     = "auto"
  nullable    = false

  validation {
    condition     = length(templatefile(local.check.settings, { given = { "" = { message_format = var.message_format } } })) == 0
    error_message = templatefile(local.check.settings, { given = { "" = { message_format = var.message_format } } })
  }
}

variable "notify_on_clear" {
  description = "Send an OK to each topic that was notified. Unless set, this is on for every format but `event`."
  type        = bool
  default     = null
}

variable "group_by" {
  description = "Up to 10 tag keys. Alarms with the same topic and the same values share messages, and `[]` makes one group for each topic. Unless set, `text` and `chatbot` use `[]`, and other formats are not grouped."
  type        = list(string)
  default     = null

  validation {
    condition     = length(templatefile(local.check.settings, { given = { "" = { group_by = var.group_by } } })) == 0
    error_message = templatefile(local.check.settings, { given = { "" = { group_by = var.group_by } } })
  }
}

variable "grouping" {
  description = "`false` gives every notification a message of its own, whatever `group_by` says."
  type        = bool
  default     = true
  nullable    = false
}

variable "region_names" {
  description = "Overrides the `Region` in the `cloudwatch` format, by which some pagers merge alerts, as in `{ eu-south-1 = \"EU (Milan)\" }`."
  type        = map(string)
  default     = {}
  nullable    = false
}

variable "ack_link" {
  description = "Put a link to an acknowledge page in messages. This opens a public URL, and anyone who has a message can use its link."
  type = object({
    enabled = optional(bool, false)
    # How long each link works, from "1m" to "365d".
    valid_for = optional(string, "7d")
    # Needed with iam.existing_role. Attach the ack_page_role_policy_json output to it.
    existing_role = optional(object({ arn = string }))
    # The plan fails in regions that lack function URLs. Set this if yours has gained them.
    skip_region_check = optional(bool, false)
  })
  default  = {}
  nullable = false

  validation {
    condition     = length(templatefile(local.check.durations, { bounds = local.duration_bounds, given = { "" = { ack_link = var.ack_link } } })) == 0
    error_message = templatefile(local.check.durations, { bounds = local.duration_bounds, given = { "" = { ack_link = var.ack_link } } })
  }
}

variable "ack_timeout" {
  description = "An acknowledgement lapses after this long, from `1m` to `365d`, and reminders begin again. With `0s`, it lasts until the alarm clears."
  type        = string
  default     = "0s"
  nullable    = false

  validation {
    condition     = length(templatefile(local.check.durations, { bounds = local.duration_bounds, given = { "" = { ack_timeout = var.ack_timeout } } })) == 0
    error_message = templatefile(local.check.durations, { bounds = local.duration_bounds, given = { "" = { ack_timeout = var.ack_timeout } } })
  }
}

## Rules for some alarms

variable "rules" {
  description = "Up to 100 rules, which give other settings to some of the watched alarms. The first rule that matches applies. What it leaves out comes from the top level."
  type = list(object({
    # A label for `alarmloop reminder routes` and `why`.
    name = optional(string)
    # An alarm must have one of the names or prefixes, all of the tags, and one of the
    # accounts and regions. Set at least one of these, or all_alarms to match any name.
    alarm_names         = optional(list(string), [])
    alarm_name_prefixes = optional(list(string), [])
    alarm_tags          = optional(map(string), {})
    accounts            = optional(list(string), [])
    regions             = optional(list(string), [])
    all_alarms          = optional(bool, false)
    # Later rules that match fill in what this one leaves out. No second copy is sent.
    continue = optional(bool, false)

    # These work as at the top level. A list replaces the inherited one, so [] turns it off.
    sns_topic_arn     = optional(string)
    interval          = optional(string)
    max_retries       = optional(string)
    message_format    = optional(string)
    notify_on_clear   = optional(bool)
    group_by          = optional(list(string))
    grouping          = optional(bool)
    when_data_is_lost = optional(string)
    ack_timeout       = optional(string)
    skip_first        = optional(bool)
    backoff           = optional(object({ factor = optional(number, 2), max_interval = optional(string, "24h") }))
    flap_window       = optional(string)
    notify_after      = optional(string)
    quiet_hours = optional(list(object({
      days      = optional(list(string))
      start     = string
      end       = string
      time_zone = string
    })))
    escalations = optional(list(object({
      sns_topic_arn   = string
      after           = string
      message_format  = optional(string, "auto")
      notify_on_clear = optional(bool)
    })))

    # Opens an OpsItem once the alarm has fired for `after` ("365d" at most), even if it is
    # acknowledged, and resolves it on OK. The severity is from 1 to 4.
    ops_item = optional(object({ after = optional(string, "1h"), severity = optional(number, 3) }))
    # Starts a Systems Manager Automation once for each stay in ALARM, if nobody has answered.
    runbook = optional(object({
      # A name or an ARN. It gets role_arn as its parameter AutomationAssumeRole.
      document = string
      role_arn = string
      # It starts after this many, from 1 to max_retries.
      after_notifications = optional(number, 3)
      # Values may hold {alarm_name}, {alarm_arn}, {account_id}, {region}, {dimension:NAME}
      # and {tag:KEY}. They are not quoted for a shell.
      parameters = optional(map(string), {})
    }))
  }))
  default  = []
  nullable = false

  validation {
    condition     = length(var.rules) <= 100
    error_message = "rules has ${length(var.rules)} entries. The limit is 100."
  }

  # nonsensitive() is there so that a sensitive ARN does not hide a message about another field.
  validation {
    condition     = length(templatefile(local.check.settings, { given = { for index, rule in var.rules : "rules[${index}]." => rule } })) == 0
    error_message = nonsensitive(templatefile(local.check.settings, { given = { for index, rule in var.rules : "rules[${index}]." => rule } }))
  }

  validation {
    condition     = length(templatefile(local.check.ids, { given = { for index, rule in var.rules : "rules[${index}]." => rule } })) == 0
    error_message = templatefile(local.check.ids, { given = { for index, rule in var.rules : "rules[${index}]." => rule } })
  }

  validation {
    condition     = length(templatefile(local.check.durations, { bounds = local.duration_bounds, given = { for index, rule in var.rules : "rules[${index}]." => rule } })) == 0
    error_message = nonsensitive(templatefile(local.check.durations, { bounds = local.duration_bounds, given = { for index, rule in var.rules : "rules[${index}]." => rule } }))
  }

  validation {
    condition     = length(templatefile(local.check.windows, { time_zones = local.time_zones, given = { for index, rule in var.rules : "rules[${index}].quiet_hours" => rule.quiet_hours } })) == 0
    error_message = nonsensitive(templatefile(local.check.windows, { time_zones = local.time_zones, given = { for index, rule in var.rules : "rules[${index}].quiet_hours" => rule.quiet_hours } }))
  }
}

variable "inhibitions" {
  description = "While a watched `source` alarm fires, its `target` alarms are held, for a day at most. A target first waits a minute in case its source fires. Each side selects as a rule does. There can be 100."
  type = list(object({
    source = object({
      alarm_names         = optional(list(string), [])
      alarm_name_prefixes = optional(list(string), [])
      alarm_tags          = optional(map(string), {})
      accounts            = optional(list(string), [])
      regions             = optional(list(string), [])
      all_alarms          = optional(bool, false)
    })
    target = object({
      alarm_names         = optional(list(string), [])
      alarm_name_prefixes = optional(list(string), [])
      alarm_tags          = optional(map(string), {})
      accounts            = optional(list(string), [])
      regions             = optional(list(string), [])
      all_alarms          = optional(bool, false)
    })
    # Tag keys that both alarms must have, with the same values.
    equal = optional(list(string), [])
  }))
  default  = []
  nullable = false

  validation {
    condition     = length(var.inhibitions) <= 100
    error_message = "inhibitions has ${length(var.inhibitions)} entries. The limit is 100."
  }

  validation {
    condition     = length(templatefile(local.check.settings, { given = merge([for index, rule in var.inhibitions : { for side in ["source", "target"] : "inhibitions[${index}].${side}." => rule[side] }]...) })) == 0
    error_message = templatefile(local.check.settings, { given = merge([for index, rule in var.inhibitions : { for side in ["source", "target"] : "inhibitions[${index}].${side}." => rule[side] }]...) })
  }

  validation {
    condition     = length(templatefile(local.check.ids, { given = merge([for index, rule in var.inhibitions : { for side in ["source", "target"] : "inhibitions[${index}].${side}." => rule[side] }]...) })) == 0
    error_message = templatefile(local.check.ids, { given = merge([for index, rule in var.inhibitions : { for side in ["source", "target"] : "inhibitions[${index}].${side}." => rule[side] }]...) })
  }
}

variable "maintenance_windows" {
  description = "Up to 100 silences that recur. Each selects alarms as a rule does, and takes its days and times as `quiet_hours` does."
  type = list(object({
    alarm_names         = optional(list(string), [])
    alarm_name_prefixes = optional(list(string), [])
    alarm_tags          = optional(map(string), {})
    accounts            = optional(list(string), [])
    regions             = optional(list(string), [])
    all_alarms          = optional(bool, false)

    days      = optional(list(string))
    start     = string
    end       = string
    time_zone = string
    # If set, it opens only on these dates, such as ["2027-11-26"].
    dates = optional(list(string))
    # It never opens on these dates.
    except_dates = optional(list(string))
  }))
  default  = []
  nullable = false

  validation {
    condition     = length(var.maintenance_windows) <= 100
    error_message = "maintenance_windows has ${length(var.maintenance_windows)} entries. The limit is 100."
  }

  validation {
    condition     = alltrue([for window in var.maintenance_windows : try(length(window.dates), 1) > 0])
    error_message = "One of maintenance_windows has an empty list of dates. Remove the window, or leave dates out for one that recurs."
  }

  validation {
    condition     = length(templatefile(local.check.settings, { given = { for index, window in var.maintenance_windows : "maintenance_windows[${index}]." => window } })) == 0
    error_message = templatefile(local.check.settings, { given = { for index, window in var.maintenance_windows : "maintenance_windows[${index}]." => window } })
  }

  validation {
    condition     = length(templatefile(local.check.ids, { given = { for index, window in var.maintenance_windows : "maintenance_windows[${index}]." => window } })) == 0
    error_message = templatefile(local.check.ids, { given = { for index, window in var.maintenance_windows : "maintenance_windows[${index}]." => window } })
  }

  validation {
    condition     = length(templatefile(local.check.windows, { time_zones = local.time_zones, given = { maintenance_windows = var.maintenance_windows } })) == 0
    error_message = templatefile(local.check.windows, { time_zones = local.time_zones, given = { maintenance_windows = var.maintenance_windows } })
  }
}

variable "extra_topic_arns" {
  description = "Topics that an alarm's `alarmloop:topic` tag may name, besides those in the other settings. Their format is `auto`."
  type        = list(string)
  default     = []
  nullable    = false

  validation {
    condition     = length(templatefile(local.check.ids, { given = { "" = { extra_topic_arns = var.extra_topic_arns } } })) == 0
    error_message = templatefile(local.check.ids, { given = { "" = { extra_topic_arns = var.extra_topic_arns } } })
  }
}

## Monitoring and limits

variable "health_alarms" {
  description = "Create three alarms on the reminder itself: `sweep-stopped`, `failing` and `dead-letters`."
  type        = bool
  default     = true
  nullable    = false
}

variable "health_topic_arn" {
  description = "Where the health alarms go, if not to `sns_topic_arn`. CloudWatch needs a topic in this region that is not encrypted with `alias/aws/sns`."
  type        = string
  default     = null

  validation {
    condition     = length(templatefile(local.check.ids, { given = { "" = { health_topic_arn = var.health_topic_arn } } })) == 0
    error_message = templatefile(local.check.ids, { given = { "" = { health_topic_arn = var.health_topic_arn } } })
  }
}

variable "dashboard" {
  description = "Create a CloudWatch dashboard, which AWS charges for."
  type        = bool
  default     = false
  nullable    = false
}

variable "history_retention" {
  description = "How long the history and reports keep what has ended, from `1d` to `3650d`."
  type        = string
  default     = "90d"
  nullable    = false

  validation {
    condition     = length(templatefile(local.check.durations, { bounds = local.duration_bounds, given = { "" = { history_retention = var.history_retention } } })) == 0
    error_message = templatefile(local.check.durations, { bounds = local.duration_bounds, given = { "" = { history_retention = var.history_retention } } })
  }
}

variable "limits" {
  description = "How fast the reminder may work."
  type = object({
    # For each topic, from 1 to 100000. Further messages wait. There is no limit unless set.
    messages_per_minute = optional(number)
    # How fast alarms that were already firing are picked up, from 1 to 2000.
    pickups_per_minute = optional(number, 4)
    # How many copies of the function may serve the queue, from 2 to 1000.
    max_concurrency = optional(number, 7)
  })
  default  = {}
  nullable = false

  validation {
    condition     = try(var.limits.messages_per_minute >= 1 && var.limits.messages_per_minute <= 100000 && var.limits.messages_per_minute % 1 == 0, var.limits.messages_per_minute == null)
    error_message = "limits.messages_per_minute must be a whole number from 1 to 100000."
  }

  validation {
    condition     = var.limits.pickups_per_minute >= 1 && var.limits.pickups_per_minute <= 2000 && var.limits.pickups_per_minute % 1 == 0
    error_message = "limits.pickups_per_minute must be a whole number from 1 to 2000."
  }

  validation {
    condition     = var.limits.max_concurrency >= 2 && var.limits.max_concurrency <= 1000 && var.limits.max_concurrency % 1 == 0
    error_message = "limits.max_concurrency must be a whole number from 2 to 1000."
  }
}

## Deployment

variable "engine" {
  description = "What keeps the time: `sqs`, or `step_functions`, which costs more and shows each firing alarm in its console. You can switch while alarms fire."
  type        = string
  default     = "sqs"
  nullable    = false

  validation {
    condition     = can(regex("^(sqs|step[ _-]?functions?)$", lower(trimspace(var.engine))))
    error_message = "engine is \"${var.engine}\". It must be \"sqs\" or \"step_functions\"."
  }
}

variable "members" {
  description = "Other accounts and regions, which forward their alarms here with `modules/reminder-member`."
  type = list(object({
    # For other regions of this account, give its own id.
    account_id = string
    regions    = list(string)
    # The member's reader role. Needed only if it has a path, or is your own.
    role_arn = optional(string)
  }))
  default  = []
  nullable = false

  validation {
    condition     = length(templatefile(local.check.settings, { given = { "" = { members = var.members } } })) == 0
    error_message = templatefile(local.check.settings, { given = { "" = { members = var.members } } })
  }

  validation {
    condition     = length(templatefile(local.check.ids, { given = { "" = { members = var.members } } })) == 0
    error_message = templatefile(local.check.ids, { given = { "" = { members = var.members } } })
  }
}

variable "tags" {
  description = "Tags for everything that the module creates."
  type        = map(string)
  default     = {}
  nullable    = false
}

variable "kms_key_arn" {
  description = "A customer managed key for the tables, queues, logs and state machine. Its policy must allow CloudWatch Logs and EventBridge. Without one, AWS's own keys encrypt them."
  type        = string
  default     = null
}

variable "iam" {
  description = "A boundary and a path for the roles that the module creates, or a role of your own."
  type = object({
    permissions_boundary = optional(string)
    path                 = optional(string, "/")
    # Attach the role_policy_json output to this role, and list that attachment's id in wait_for.
    existing_role = optional(object({ arn = string, wait_for = optional(list(string), []) }))
  })
  default  = {}
  nullable = false
}

variable "function" {
  description = "The Lambda function's settings."
  type = object({
    # From 128 to 10240.
    memory_mb = optional(number, 1769)
    # A period that CloudWatch Logs offers, or 0 to keep logs for good.
    log_retention_days = optional(number, 30)
    # Layers' ARNs, such as one with a newer boto3.
    layers = optional(list(string), [])
    vpc = optional(object({
      subnet_ids         = list(string)
      security_group_ids = list(string)
      # The ids of routes or endpoints that must exist for as long as the function does.
      wait_for = optional(list(string), [])
      # Makes a destroy wait, up to 20 minutes, until Lambda has freed its network interfaces.
      clean_up_interfaces = optional(bool, false)
    }))
  })
  default  = {}
  nullable = false

  validation {
    condition     = var.function.memory_mb >= 128 && var.function.memory_mb <= 10240
    error_message = "function.memory_mb must be from 128 to 10240."
  }

  validation {
    condition     = contains([0, 1, 3, 5, 7, 14, 30, 60, 90, 120, 150, 180, 365, 400, 545, 731, 1096, 1827, 2192, 2557, 2922, 3288, 3653], var.function.log_retention_days)
    error_message = "function.log_retention_days must be 1, 3, 5, 7, 14, 30, 60, 90, 120, 150, 180, 365, 400, 545, 731, 1096, 1827, 2192, 2557, 2922, 3288, 3653, or 0 to keep logs for good."
  }
}
