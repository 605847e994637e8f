variable "sns_topic_arn" {
  description = "Where notifications go. It may be FIFO, encrypted, in another region or account, or made in the same apply."
  type        = string
  nullable    = false
}

# Which alarms. One that matches any of these four is watched.

variable "alarm_names" {
  description = "Alarms to watch, by exact name. Up to 10,000."
  type        = list(string)
  default     = []
  nullable    = false
}

variable "alarm_name_prefixes" {
  description = "Watch the alarms whose names begin with any of these."
  type        = list(string)
  default     = []
  nullable    = false
}

variable "alarm_tags" {
  description = "Watch the alarms that have all of these tags."
  type        = map(string)
  default     = {}
  nullable    = false
}

variable "all_alarms" {
  description = "Watch every alarm, except Auto Scaling's and alarmloop's own."
  type        = bool
  default     = false
  nullable    = false
}

variable "exclude" {
  description = "Alarms to leave out, whatever else they match."
  type = object({
    alarm_names         = optional(list(string), [])
    alarm_name_prefixes = optional(list(string), [])
    alarm_tags          = optional(map(string), {})
  })
  default  = {}
  nullable = false
}

# When and how to remind.

variable "engine" {
  description = "What keeps the time: `sqs` or `step_functions`. It can be changed while alarms fire."
  type        = string
  default     = "sqs"
  nullable    = false
}

variable "interval" {
  description = "Time between notifications, from `10s` to `365d`."
  type        = string
  default     = "1h"
  nullable    = false
}

variable "max_retries" {
  description = "How many notifications for one stay in ALARM, the first included. `auto` sends 24 at the interval, and then one a day until the alarm clears. A number stops there. `unlimited` or `null` keeps to the interval."
  type        = string
  default     = "auto"
}

variable "message_format" {
  description = "`auto` gives each kind of subscriber a body that it can read. The others are `event` (EventBridge's event, with message attributes), `cloudwatch` (what an alarm action sends), `chatbot` and `text`."
  type        = string
  default     = "auto"
  nullable    = false
}

variable "notify_on_clear" {
  description = "Tell a topic that heard of an alarm when it clears. Unless set, this is on for every format but `event`."
  type        = bool
  default     = null
}

variable "group_by" {
  description = "Tag keys. Alarms with the same topic and the same values share messages. `[]` makes one group for each topic, and is the default for `text` and `chatbot`. Other formats are grouped only when this is set."
  type        = list(string)
  default     = null
}

variable "grouping" {
  description = "`false` gives every notification a message of its own, whatever `group_by` says."
  type        = bool
  default     = true
  nullable    = false
}

variable "when_data_is_lost" {
  description = "For an alarm that went from OK to ALARM and then to INSUFFICIENT_DATA. `stop` ends the repeats, tells people once, and sends an escalation that is still to come once. `continue` treats it as still firing."
  type        = string
  default     = "stop"
  nullable    = false
}

variable "ack_timeout" {
  description = "An acknowledgement lapses after this long, at least `1m`, and reminders begin again. With `0s`, it lasts until the alarm clears."
  type        = string
  default     = "0s"
  nullable    = false
}

variable "skip_first" {
  description = "Begin one interval after the alarm fires, for alarms that already notify the topic themselves."
  type        = bool
  default     = false
  nullable    = false
}

variable "backoff" {
  description = "Multiply the interval by `factor` after each notification, up to `max_interval`."
  type        = object({ factor = optional(number, 2), max_interval = optional(string, "24h") })
  default     = null
}

variable "flap_window" {
  description = "An alarm that returns to ALARM within this time, `7d` at most, keeps its count and its acknowledgement."
  type        = string
  default     = "0s"
  nullable    = false
}

variable "quiet_hours" {
  description = "Weekly windows in which notifications are held. Without `days`, every day. A whole day is from `00:00` to `24:00`."
  type = list(object({
    days      = optional(list(string))
    start     = string
    end       = string
    time_zone = string
  }))
  default  = []
  nullable = false
}

variable "escalations" {
  description = "Up to 5 more topics, each of which joins when nobody has acknowledged the alarm `after` some time. The format is `auto` unless it is set here."
  type = list(object({
    sns_topic_arn   = string
    after           = string
    message_format  = optional(string, "auto")
    notify_on_clear = optional(bool)
  }))
  default  = []
  nullable = false
}

variable "rules" {
  description = "Other settings for some of the watched alarms, and an `ops_item` or a `runbook`. Names and prefixes are alternatives; tags, accounts and regions must also match. The first rule that matches applies. What it leaves out comes from later rules if it has `continue = true`, and then from the top level. Up to 100."
  type = list(object({
    name                = optional(string)
    alarm_names         = optional(list(string), [])
    alarm_name_prefixes = optional(list(string), [])
    alarm_tags          = optional(map(string), {})
    accounts            = optional(list(string), [])
    regions             = optional(list(string), [])
    all_alarms          = optional(bool, false)
    continue            = optional(bool, false)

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

    ops_item = optional(object({ after = optional(string, "1h"), severity = optional(number, 3) }))
    runbook = optional(object({
      document            = string
      role_arn            = string
      after_notifications = optional(number, 3)
      parameters          = optional(map(string), {})
    }))
  }))
  default  = []
  nullable = false
}

variable "extra_topic_arns" {
  description = "Topics that an alarm's `alarmloop:topic` tag may name, besides those in the other settings. Their format is `auto`."
  type        = list(string)
  default     = []
  nullable    = false
}

variable "limits" {
  description = "`messages_per_minute` (1 to 100,000) is a rate limit for each topic, past which messages wait their turn. `pickups_per_minute` (1 to 2,000) is how fast alarms that were already firing are picked up. `max_concurrency` (2 to 1,000) is how many copies of the function may serve the queue."
  type = object({
    messages_per_minute = optional(number)
    pickups_per_minute  = optional(number, 4)
    max_concurrency     = optional(number, 7)
  })
  default  = {}
  nullable = false
}

variable "members" {
  description = "Other accounts and regions that forward their alarms here with modules/reminder-member. For other regions of this account, give its own `account_id`."
  type = list(object({
    account_id = string
    regions    = list(string)
    role_arn   = optional(string)
  }))
  default  = []
  nullable = false
}

variable "region_names" {
  description = "Overrides for the `Region` of the `cloudwatch` format, by region code. Pagers merge alerts by it."
  type        = map(string)
  default     = {}
  nullable    = false
}

# Operating it.

variable "health_alarms" {
  description = "Create three alarms on the reminder itself: the sweep has stopped, something keeps failing, the dead-letter queue is not empty. Each also sends its OK."
  type        = bool
  default     = true
  nullable    = false
}

variable "health_topic_arn" {
  description = "Where the health alarms go, if not to `sns_topic_arn`. CloudWatch needs a standard topic in this region that is not under `alias/aws/sns`."
  type        = string
  default     = null
}

variable "ack_link" {
  description = "Put a link to an acknowledge page in messages. This opens a public URL. Each link lasts `valid_for`, or until its episode ends. With `iam.existing_role`, the page needs an `existing_role` of its own. Some regions have no function URLs, and the plan fails there; `skip_region_check` is for one that has gained them."
  type = object({
    enabled           = optional(bool, false)
    valid_for         = optional(string, "7d")
    existing_role     = optional(object({ arn = string }))
    skip_region_check = optional(bool, false)
  })
  default  = {}
  nullable = false
}

variable "history_retention" {
  description = "How long the history keeps its entries, and reports keep an episode that has ended. From `1d` to `3650d`."
  type        = string
  default     = "90d"
  nullable    = false
}

variable "dashboard" {
  description = "Create a CloudWatch dashboard, which AWS charges for."
  type        = bool
  default     = false
  nullable    = false
}

# The same in every alarmloop module.

variable "name" {
  description = "Tells this deployment from others in the account. It begins each resource's name, and is what `alarmloop --name` takes."
  type        = string
  default     = "alarmloop"
  nullable    = false

  validation {
    condition     = can(regex("^[A-Za-z0-9][A-Za-z0-9_-]{0,127}$", var.name))
    error_message = "name must be 1 to 128 letters, digits, hyphens or underscores, and begin with a letter or digit."
  }
}

variable "tags" {
  description = "Tags for everything that the module creates."
  type        = map(string)
  default     = {}
  nullable    = false
}

variable "kms_key_arn" {
  description = "A customer managed key for what the module stores. Without one, AWS's own keys encrypt it."
  type        = string
  default     = null
}

variable "iam" {
  description = "A `permissions_boundary` and `path` for the roles that the module creates, or an `existing_role` to use in their place. In `wait_for`, name the id of the policy that you attach to it."
  type = object({
    permissions_boundary = optional(string)
    path                 = optional(string, "/")
    existing_role        = optional(object({ arn = string, wait_for = optional(list(string), []) }))
  })
  default  = {}
  nullable = false
}

variable "function" {
  description = "The Lambda function's memory, log retention, layers (to bring a newer boto3) and VPC."
  type = object({
    memory_mb          = optional(number, 1769)
    log_retention_days = optional(number, 30)
    layers             = optional(list(string), [])
    vpc = optional(object({
      subnet_ids          = list(string)
      security_group_ids  = list(string)
      wait_for            = optional(list(string), [])
      clean_up_interfaces = optional(bool, false)
    }))
  })
  default  = {}
  nullable = false
}
