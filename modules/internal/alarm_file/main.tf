# Decodes one alarm file. checks.tf says what is wrong with it, if anything.

locals {
  max_characters = 32768
  max_aliases    = 20
  max_depth      = 8

  too_large = try(length(var.text) > local.max_characters, false)
  source    = var.text == null || local.too_large ? "" : replace(trimprefix(var.text, "\ufeff"), "/(?m)^#.*$/", "")

  # A bare {InstanceId} would decode as a map, so a word stands in for it.
  values = merge(
    { for name, value in var.placeholders : "{${name}}" => value },
    { for name in var.deferred : "{${name}}" => "__alarmloop_${name}__" },
  )
  # CloneSquad's files double each literal brace. JSON may close two in a row, but never opens two.
  braces = strcontains(local.source, "{{") ? { "{{" = "{", "}}" = "}" } : {}
  tokens = regexall("\\{\\{|\\{\\w+\\}|\\}\\}|[^{}]+|[{}]", local.source)
  filled = join("", [for token in local.tokens : lookup(local.values, token, lookup(local.braces, token, token))])

  # Aliases of aliases grow exponentially.
  too_many_aliases = can(regex("&\\w", local.source)) && length(regexall("\\*\\w", local.source)) > local.max_aliases
  decoded          = try(yamldecode(local.too_many_aliases ? "" : local.filled), null)

  brackets = replace(replace(replace(replace(jsonencode(local.decoded),
  "/\"(?:[^\"\\\\]|\\\\.)*\"/", ""), "/[^\\[\\]{}]+/", ""), "/[\\[{]/", "<"), "/[\\]}]/", ">")
  too_deep = !can(regex("^${join("", [for _ in range(local.max_depth) : "(?:<"])}${join("", [for _ in range(local.max_depth) : ">)*"])}$", local.brackets))

  number_keys = ["DatapointsToAlarm", "EvaluationInterval", "EvaluationPeriods", "Period", "Threshold"]
  text_keys   = ["AlarmDescription", "AlarmName", "EvaluateLowSampleCountPercentile", "ExtendedStatistic", "MetricName", "Namespace", "ThresholdMetricId"]
  action_keys = ["AlarmActions", "InsufficientDataActions", "OKActions"]
  other_keys  = ["ActionConfiguration", "ActionsEnabled", "Dimensions", "EvaluationCriteria", "EvaluationWindow", "Metrics", "Tags", "WarmUpConfiguration"]
  sizes       = flatten([for prefix in ["B", "Kilob", "Megab", "Gigab", "Terab"] : ["${prefix}ytes", "${prefix}its"]])
  choices = {
    ComparisonOperator = [
      "GreaterThanOrEqualToThreshold", "GreaterThanThreshold", "LessThanThreshold", "LessThanOrEqualToThreshold",
      "LessThanLowerOrGreaterThanUpperThreshold", "LessThanLowerThreshold", "GreaterThanUpperThreshold",
    ]
    Statistic        = ["SampleCount", "Average", "Sum", "Minimum", "Maximum"]
    TreatMissingData = ["breaching", "notBreaching", "ignore", "missing"]
    Unit = concat(
      ["Seconds", "Microseconds", "Milliseconds", "Percent", "Count", "Count/Second", "None"],
      local.sizes, formatlist("%s/Second", local.sizes),
    )
  }
  keys      = sort(concat(local.number_keys, local.text_keys, local.action_keys, local.other_keys, keys(local.choices)))
  spellings = { for key in local.keys : lower(key) => key }

  # Keys and choices are taken in any letter case, and numbers with or without quotes.
  given = try({
    for key in keys(local.decoded) : lookup(local.spellings, lower(key), key) => local.decoded[key]
    if local.decoded[key] != null && !local.too_deep
  }, {})
  numbers = { for key, value in local.given : key => try(tonumber(trimspace(value)), null) if contains(local.number_keys, key) }
  chosen = {
    for key, value in local.given : key => try(one([for choice in local.choices[key] : choice if lower(choice) == lower(trimspace(value))]), null)
    if contains(keys(local.choices), key)
  }
  alarm = merge(local.given, local.numbers, local.chosen)
}
