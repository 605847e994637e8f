# A module cannot define a function, and a validation cannot read a local that is made from its
# own variable. So a check that several variables share is a template, which returns a line for
# each problem.
locals {
  check = {
    durations = "${path.module}/../internal/durations/problems.tftpl"
    windows   = "${path.module}/../internal/windows/problems.tftpl"
  }
  time_zones = "${path.module}/../internal/windows/time_zones.txt"

  day = 86400
  duration_bounds = {
    "hooks.timeout"                = { min = 60, max = 2 * local.day }
    "outside_start_grace"          = { min = 0, max = 7 * local.day }
    "scale_in_delay"               = { min = 0, max = local.day }
    "scale_out_delay"              = { min = 0, max = local.day }
    "time_for_full_metric_refresh" = { min = 0, max = 1800 }
    "unhealthy_grace"              = { min = 0, max = 365 * local.day }
    "warmup"                       = { min = 0, max = 7200 }
  }
}

## Common settings

variable "fleet_tags" {
  description = "An instance with all of these tags is in the fleet. Unless set, the one tag is `alarmloop:fleet`, with `name` as its value."
  type        = map(string)
  default     = null

  validation {
    condition     = try(length(var.fleet_tags) > 0, true)
    error_message = "fleet_tags must hold at least one tag: with none, every instance in the account would be in the fleet."
  }

  validation {
    condition     = try(alltrue([for key, value in var.fleet_tags : key != "" && value != null && !can(regex("[*?]", value))]), true)
    error_message = "fleet_tags must give each tag an exact value, without * or ?."
  }
}

variable "observe_only" {
  description = "Decide and record, but change no instance. The role then cannot start, drain or stop one, or run a hook."
  type        = bool
  default     = false
  nullable    = false
}

variable "min_instances" {
  description = "The fewest instances that serve. With 0, the last one stops only if an `sqs:` or `alarmname:` slot can start it again."
  type        = number
  default     = 2
  nullable    = false

  validation {
    condition     = var.min_instances >= 0 && var.min_instances % 1 == 0
    error_message = "min_instances must be a whole number, 0 or more."
  }
}

variable "max_instances" {
  description = "The most instances that run at once, draining and unhealthy ones included. A surplus is drained at once, whatever the load. Unless set, the whole fleet may run."
  type        = number
  default     = null

  validation {
    condition     = try(var.max_instances >= max(1, var.min_instances) && var.max_instances % 1 == 0, var.max_instances == null)
    error_message = "max_instances must be null or a whole number, at least 1 and not below min_instances (${var.min_instances})."
  }
}

variable "cpu_target" {
  description = "The CPU percentage at which the fleet grows, from 10 to 95, and 75 unless set. By default the fleet shrinks below two thirds of it. It cannot be set beside a slot 00 of your own."
  type        = number
  default     = null

  validation {
    condition     = try(var.cpu_target >= 10 && var.cpu_target <= 95, var.cpu_target == null)
    error_message = "cpu_target must be a percentage from 10 to 95, such as 60."
  }

  validation {
    condition     = var.cpu_target == null || !anytrue([for key in keys(var.alarm_slots) : try(tonumber(regex("[0-9]+", key)) == 0, false)])
    error_message = "cpu_target sets the threshold of the default slot 00, which alarm_slots replaces. Remove one of the two, or give your slot another number."
  }
}

variable "target_group_arns" {
  description = "Up to 50 target groups that an instance joins after a start and leaves before a stop. Groups that have the fleet's tags need not be listed."
  type        = list(string)
  default     = []
  nullable    = false

  validation {
    condition     = alltrue([for arn in var.target_group_arns : can(regex("^arn:[^:]+:elasticloadbalancing:[^:]+:[0-9]{12}:targetgroup/[^/]+/\\w+$", trimspace(arn)))])
    error_message = "target_group_arns must hold target groups' ARNs, which end in targetgroup/NAME/ID."
  }

  validation {
    condition     = length(var.target_group_arns) <= 50
    error_message = "target_group_arns has a limit of 50, so that the role's policy fits. Give further groups the fleet's tags."
  }
}

variable "warmup" {
  description = "The time from an instance's cold boot until it joins its target groups and its metrics count, `2h` at most."
  type        = string
  default     = "3m"
  nullable    = false

  validation {
    condition     = length(templatefile(local.check.durations, { bounds = local.duration_bounds, given = { "" = { warmup = var.warmup } } })) == 0
    error_message = templatefile(local.check.durations, { bounds = local.duration_bounds, given = { "" = { warmup = var.warmup } } })
  }
}

variable "ebs_kms_key_arns" {
  description = "The customer managed keys that encrypt the fleet's volumes, by ARN and not by alias. If an instance's key is missing here, the scaler can stop that instance but cannot start it again."
  type        = list(string)
  default     = []
  nullable    = false

  validation {
    condition     = alltrue([for arn in var.ebs_kms_key_arns : can(regex("^arn:[^:]+:kms:[^:]+:[0-9]{12}:key/\\S+$", trimspace(arn)))])
    error_message = "ebs_kms_key_arns must hold keys' ARNs, which end in key/ID. IAM does not take an alias."
  }
}

variable "sns_topic_arn" {
  description = "A topic that gets each action as JSON, with its reason."
  type        = string
  default     = null

  validation {
    condition     = var.sns_topic_arn == null || can(regex("^arn:[^:]+:sns:[^:]+:[0-9]{12}:[\\w.-]+$", trimspace(var.sns_topic_arn)))
    error_message = "sns_topic_arn must be null or a topic's ARN, such as arn:aws:sns:eu-west-1:123456789012:ops."
  }
}

variable "name" {
  description = "Tells this deployment from others in the account, as in `alarmloop scaler status --name NAME`. It begins each resource's name, so changing it makes a new deployment. It has up to 128 letters, digits, hyphens and underscores."
  type        = string
  default     = "alarmloop"
  nullable    = false

  validation {
    condition     = can(regex("^[A-Za-z0-9][A-Za-z0-9_-]{0,127}$", var.name))
    error_message = "name must be 1 to 128 letters, digits, hyphens or underscores, and begin with a letter or digit."
  }
}

## Starting and stopping

# A map, because Terraform would drop an object's misspelt key, and with it the hook.
variable "hooks" {
  description = "Commands of up to 4,000 characters that Systems Manager runs on an instance, with `sh` or PowerShell. `before_serving` runs after each start, and `before_stop` before each stop. The key `timeout`, from `1m` to `2d`, limits both, and an instance whose `before_stop` takes longer is stopped anyway. Without it, `before_serving` may take `1h`, and a stop waits until its hook succeeds."
  type        = map(string)
  default     = {}
  nullable    = false

  validation {
    condition     = length(setsubtract(keys(var.hooks), ["before_serving", "before_stop", "timeout"])) == 0
    error_message = "hooks takes before_serving, before_stop and timeout. The keys are ${jsonencode(keys(var.hooks))}."
  }

  validation {
    condition     = alltrue([for text in values(var.hooks) : try(trimspace(text) != "" && length(text) <= 4000, true)])
    error_message = "A command in hooks must have 1 to 4,000 characters. Use null for no hook, and put a longer script on the instance."
  }

  validation {
    condition     = alltrue([for text in values(var.hooks) : try(!startswith(trimspace(text), "#!"), true)])
    error_message = "A command in hooks runs with sh or PowerShell, so a #! line would be ignored. Put the script on the instance, and call it."
  }

  validation {
    condition     = length(templatefile(local.check.durations, { bounds = local.duration_bounds, given = { "" = { hooks = var.hooks } } })) == 0
    error_message = templatefile(local.check.durations, { bounds = local.duration_bounds, given = { "" = { hooks = var.hooks } } })
  }
}

variable "stop_mode" {
  description = "`stop` or `hibernate`. With `hibernate`, an instance that was launched with hibernation enabled keeps its memory, and serves as soon as it is healthy after a start. Any other is shut down."
  type        = string
  default     = "stop"
  nullable    = false

  validation {
    condition     = contains(["stop", "hibernate"], lower(trimspace(var.stop_mode)))
    error_message = "stop_mode must be \"stop\" or \"hibernate\"."
  }

  validation {
    condition     = lower(trimspace(var.stop_mode)) != "hibernate" || lookup(var.hooks, "before_stop", null) == null || lookup(var.hooks, "before_serving", null) != null
    error_message = "With stop_mode = \"hibernate\", what hooks.before_stop has stopped stays stopped after a resume. Set hooks.before_serving to start it again, such as \"systemctl start worker\"."
  }
}

variable "allow_undrained_stops" {
  description = "With `true`, an instance is stopped without proof that its work is done. A `before_stop` hook is such proof. Without a hook, a fleet with an `sqs:` slot needs an empty queue, and any other needs a drain from a target group."
  type        = bool
  default     = false
  nullable    = false
}

variable "allow_instance_store_loss" {
  description = "A stop erases instance-store volumes. Until this is `true`, an instance that has them is not stopped."
  type        = bool
  default     = false
  nullable    = false
}

variable "unhealthy_grace" {
  description = "How long an unhealthy instance may take to recover before it is drained and stopped, `365d` at most. A replacement that the load needs starts at once."
  type        = string
  default     = "10m"
  nullable    = false

  validation {
    condition     = length(templatefile(local.check.durations, { bounds = local.duration_bounds, given = { "" = { unhealthy_grace = var.unhealthy_grace } } })) == 0
    error_message = templatefile(local.check.durations, { bounds = local.duration_bounds, given = { "" = { unhealthy_grace = var.unhealthy_grace } } })
  }
}

variable "outside_start_grace" {
  description = "When someone else launches, starts, stops or deregisters an instance, the scaler does not undo that for this long, `7d` at most."
  type        = string
  default     = "30m"
  nullable    = false

  validation {
    condition     = length(templatefile(local.check.durations, { bounds = local.duration_bounds, given = { "" = { outside_start_grace = var.outside_start_grace } } })) == 0
    error_message = templatefile(local.check.durations, { bounds = local.duration_bounds, given = { "" = { outside_start_grace = var.outside_start_grace } } })
  }
}

## Schedules

variable "scheduled_minimums" {
  description = "Higher minimums for parts of the week. Begin each one a `warmup` before you need its instances. If several apply, the highest counts."
  type = list(object({
    # From 0 to max_instances.
    min_instances = number
    # The days on which it begins, such as ["mon-fri", "sun"]. Every day unless set.
    days = optional(list(string))
    # 24-hour times, such as "07:30", and midnight unless set. An end at or before the start
    # is on the next day.
    start = optional(string)
    end   = optional(string)
    # An IANA name, such as "Europe/Berlin".
    time_zone = string
    # If set, it begins only on these dates, such as ["2027-11-26"].
    dates = optional(list(string))
    # It never begins on these dates.
    except_dates = optional(list(string))
  }))
  default  = []
  nullable = false

  validation {
    condition = alltrue([
      for minimum in var.scheduled_minimums :
      try(minimum.min_instances >= 0 && minimum.min_instances % 1 == 0 && minimum.min_instances <= coalesce(var.max_instances, minimum.min_instances), false)
    ])
    error_message = "Each min_instances in scheduled_minimums must be a whole number from 0 to max_instances."
  }

  validation {
    condition     = alltrue([for minimum in var.scheduled_minimums : minimum.time_zone != null])
    error_message = "Each of scheduled_minimums needs a time_zone, such as \"Europe/Berlin\" or \"UTC\"."
  }

  validation {
    condition     = length(templatefile(local.check.windows, { time_zones = local.time_zones, given = { scheduled_minimums = var.scheduled_minimums } })) == 0
    error_message = templatefile(local.check.windows, { time_zones = local.time_zones, given = { scheduled_minimums = var.scheduled_minimums } })
  }
}

variable "maintenance_windows" {
  description = "Times for patching, in which all instances run, even past `max_instances`, and none is judged unhealthy. The keys work as in `scheduled_minimums`, and a window needs days, dates or times."
  type = list(object({
    days         = optional(list(string))
    start        = optional(string)
    end          = optional(string)
    time_zone    = string
    dates        = optional(list(string))
    except_dates = optional(list(string))
  }))
  default  = []
  nullable = false

  validation {
    condition     = alltrue([for window in var.maintenance_windows : window.time_zone != null])
    error_message = "Each of maintenance_windows needs a time_zone, such as \"Europe/Berlin\" or \"UTC\"."
  }

  # Terraform drops a misspelt key without a word.
  validation {
    condition     = alltrue([for window in var.maintenance_windows : window.days != null || try(length(window.dates), 0) > 0 || window.start != null || window.end != null])
    error_message = "Each of maintenance_windows needs days, dates, or a start and an end. Without them it would never close."
  }

  validation {
    condition     = length(templatefile(local.check.windows, { time_zones = local.time_zones, given = { maintenance_windows = var.maintenance_windows } })) == 0
    error_message = templatefile(local.check.windows, { time_zones = local.time_zones, given = { maintenance_windows = var.maintenance_windows } })
  }
}

## What to scale on
# A slot is one metric, alarm or queue to follow. [Slots](../../docs/slots.md) says how to write one.

variable "alarm_slots" {
  description = "Up to 10 slots, as in `{ \"00\" = \"sqs:jobs,PerInstance=1\" }`. A key is a number, or CloneSquad's `cloudwatch.alarm00.configuration_url`. Unless you replace it, slot 00 follows CPU, as `internal:ec2.scaleup.alarm-cpu-gt-75pc.yaml,Points=1001,BaselineThreshold=0.0`."
  type        = map(string)
  default     = {}
  nullable    = false

  validation {
    condition     = alltrue([for key in keys(var.alarm_slots) : can(regex("^(?:[0-9]{1,3}|cloudwatch\\.alarm[0-9]{1,3}\\.configuration_url)$", lower(trimspace(key))))])
    error_message = "A key of alarm_slots must be a number such as \"00\", or cloudwatch.alarm00.configuration_url. The keys are ${jsonencode(keys(var.alarm_slots))}."
  }

  validation {
    condition     = length(distinct([for key in keys(var.alarm_slots) : try(tonumber(regex("[0-9]+", key)), key)])) == length(var.alarm_slots)
    error_message = "alarm_slots gives one slot twice. The keys are ${jsonencode(keys(var.alarm_slots))}."
  }
}

variable "placeholders" {
  description = "Values for your own `{Name}` placeholders in alarm files and their addresses."
  type        = map(string)
  default     = {}
  nullable    = false
}

variable "forecast" {
  description = "Scale out ahead of ramps and of hourly and daily patterns, and follow an Application Load Balancer's request counts. This can raise the score, but never lowers it."
  type        = bool
  default     = true
  nullable    = false
}

variable "time_for_full_metric_refresh" {
  description = "A fleet of more than 20 serving instances is polled in parts, so that each instance's metrics are read within this time, `30m` at most."
  type        = string
  default     = "5m"
  nullable    = false

  validation {
    condition     = length(templatefile(local.check.durations, { bounds = local.duration_bounds, given = { "" = { time_for_full_metric_refresh = var.time_for_full_metric_refresh } } })) == 0
    error_message = templatefile(local.check.durations, { bounds = local.duration_bounds, given = { "" = { time_for_full_metric_refresh = var.time_for_full_metric_refresh } } })
  }
}

## How fast to scale
# Each minute, a tick turns the slots into one score. At 1.0 and above, the fleet grows.

variable "scale_in_threshold" {
  description = "The fleet shrinks while the score is below this number, which must be less than 1. With 0, it never shrinks for load."
  type        = number
  default     = 0.66
  nullable    = false

  validation {
    condition     = var.scale_in_threshold >= 0 && var.scale_in_threshold < 1
    error_message = "scale_in_threshold must be from 0 to below 1, such as 0.66. With 0, the fleet never scales in for load."
  }
}

variable "scale_in_delay" {
  description = "How long the score must stay low before the fleet shrinks, `1d` at most."
  type        = string
  default     = "2m"
  nullable    = false

  validation {
    condition     = length(templatefile(local.check.durations, { bounds = local.duration_bounds, given = { "" = { scale_in_delay = var.scale_in_delay } } })) == 0
    error_message = templatefile(local.check.durations, { bounds = local.duration_bounds, given = { "" = { scale_in_delay = var.scale_in_delay } } })
  }
}

variable "scale_out_delay" {
  description = "How long the score must stay at 1.0 or above before the fleet grows, `1d` at most."
  type        = string
  default     = "0s"
  nullable    = false

  validation {
    condition     = length(templatefile(local.check.durations, { bounds = local.duration_bounds, given = { "" = { scale_out_delay = var.scale_out_delay } } })) == 0
    error_message = templatefile(local.check.durations, { bounds = local.duration_bounds, given = { "" = { scale_out_delay = var.scale_out_delay } } })
  }
}

variable "max_step_out" {
  description = "The most instances that one tick adds, 1 or more. Unless set, a step is sized from the load, and usually at most doubles the fleet."
  type        = number
  default     = null

  validation {
    condition     = try(var.max_step_out >= 1 && var.max_step_out % 1 == 0, var.max_step_out == null)
    error_message = "max_step_out must be null or a whole number, 1 or more."
  }
}

variable "max_step_in" {
  description = "The most instances that one tick drains, 1 or more. There is no limit unless set."
  type        = number
  default     = null

  validation {
    condition     = try(var.max_step_in >= 1 && var.max_step_in % 1 == 0, var.max_step_in == null)
    error_message = "max_step_in must be null or a whole number, 1 or more."
  }
}

variable "max_scale_in_percent" {
  description = "In any ten minutes, the fleet loses at most this percentage, from 1 to 100, or two instances if that is more. `100` also turns off the reserve that is kept for 15 to 20 minutes after a fall in load. Neither applies to queue workers."
  type        = number
  default     = 25
  nullable    = false

  validation {
    condition     = var.max_scale_in_percent >= 1 && var.max_scale_in_percent <= 100 && var.max_scale_in_percent % 1 == 0
    error_message = "max_scale_in_percent must be a whole number from 1 to 100."
  }
}

## Monitoring and deployment

variable "health_topic_arn" {
  description = "Where the health alarms go, if not to `sns_topic_arn`. With neither, they notify nobody. CloudWatch needs a topic in this region that is not encrypted with `alias/aws/sns`."
  type        = string
  default     = null

  validation {
    condition     = var.health_topic_arn == null || can(regex("^arn:[^:]+:sns:[^:]+:[0-9]{12}:[\\w-]+(\\.fifo)?$", trimspace(var.health_topic_arn)))
    error_message = "health_topic_arn must be null or a topic's ARN, such as arn:aws:sns:eu-west-1:123456789012:ops."
  }
}

variable "dashboard" {
  description = "Create a CloudWatch dashboard, which AWS charges for."
  type        = bool
  default     = false
  nullable    = false
}

variable "tags" {
  description = "Tags for everything that the module creates."
  type        = map(string)
  default     = {}
  nullable    = false
}

variable "kms_key_arn" {
  description = "A customer managed key for the table, the logs and the module's own topic. Its policy must allow CloudWatch and CloudWatch Logs. The fleet's keys go in `ebs_kms_key_arns`."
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
    memory_mb = optional(number, 256)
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
