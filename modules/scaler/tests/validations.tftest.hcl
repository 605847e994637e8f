# Each run gives many variables a value, since every run has to start the provider. A run fails
# unless each variable that it expects is refused. tests/plan checks the messages that are computed.

mock_provider "aws" {
  mock_data "aws_caller_identity" {
    defaults = { account_id = "123456789012" }
  }

  mock_data "aws_partition" {
    defaults = { partition = "aws" }
  }

  mock_data "aws_region" {
    defaults = { region = "us-east-1" }
  }
}

mock_provider "archive" {}
mock_provider "http" {}

run "a_bad_value_is_refused_by_its_own_variable" {
  command = plan

  variables {
    fleet_tags                   = {}
    min_instances                = -1
    maintenance_windows          = [{ date = "2027-11-26", time_zone = "UTC" }] # The key is `dates`.
    target_group_arns            = ["web"]
    ebs_kms_key_arns             = ["alias/ebs"]
    warmup                       = "2h1s"
    unhealthy_grace              = "366d"
    outside_start_grace          = "8d"
    hooks                        = { before_stopping = "true" }
    alarm_slots                  = { first = "alarmname:q" }
    time_for_full_metric_refresh = "31m"
    scale_in_threshold           = 66
    scale_in_delay               = "25h"
    scale_out_delay              = "25h"
    max_step_out                 = 0
    max_step_in                  = 1.5
    max_scale_in_percent         = 0
    sns_topic_arn                = "ops"
    name                         = "-web"
    function                     = { memory_mb = 127 }
  }

  expect_failures = [
    var.fleet_tags, var.min_instances, var.maintenance_windows, var.target_group_arns,
    var.ebs_kms_key_arns, var.warmup, var.unhealthy_grace, var.outside_start_grace, var.hooks,
    var.alarm_slots, var.time_for_full_metric_refresh, var.scale_in_threshold, var.scale_in_delay,
    var.scale_out_delay, var.max_step_out, var.max_step_in, var.sns_topic_arn, var.name,
    var.max_scale_in_percent, var.function,
  ]
}

run "so_is_another_kind_of_bad_value" {
  command = plan

  variables {
    fleet_tags          = { fleet = "*" }
    max_instances       = 4
    scheduled_minimums  = [{ min_instances = 5, time_zone = "UTC" }]
    maintenance_windows = [{ days = ["sun"], time_zone = null }]
    hooks               = { before_stop = "#!/bin/bash\ntrue" }
    alarm_slots         = { "1" = "alarmname:q", "01" = "alarmname:r" }
    health_topic_arn    = "ops"
    function            = { log_retention_days = 31 }
  }

  expect_failures = [
    var.fleet_tags, var.scheduled_minimums, var.maintenance_windows, var.hooks,
    var.alarm_slots, var.health_topic_arn, var.function,
  ]
}
