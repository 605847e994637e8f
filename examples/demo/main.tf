# What `make demo` applies: both reminder engines and the scaler, with seconds for minutes.

locals {
  engines = toset(["sqs", "step_functions"])
}

resource "aws_sns_topic" "reminders" {
  #checkov:skip=CKV_AWS_26:It carries only the demo's made-up alarms.
  for_each = local.engines

  name = "demo-${each.key}"
}

resource "aws_cloudwatch_metric_alarm" "this" {
  for_each = toset(["checkout-errors", "db-connections", "db-cpu", "db-disk", "db-latency", "db-replica-lag"])

  alarm_name          = each.key
  namespace           = "Demo"
  metric_name         = each.key
  statistic           = "Maximum"
  period              = 10
  evaluation_periods  = 1
  comparison_operator = "GreaterThanThreshold"
  threshold           = 5
}

module "reminder" {
  source   = "../../modules/reminder"
  for_each = local.engines

  name          = each.key
  engine        = each.key
  sns_topic_arn = aws_sns_topic.reminders[each.key].arn
  all_alarms    = true
  interval      = "10s"
  max_retries   = 10

  # Messages for people are grouped by default.
  rules = [{ alarm_name_prefixes = ["db-"], message_format = "text", interval = "10m" }]
}

resource "aws_instance" "web" {
  #checkov:skip=CKV_AWS_126:The demo publishes its own load figures.
  #checkov:skip=CKV2_AWS_41:Nothing runs on these instances.
  #checkov:skip=CKV_AWS_8:Nothing is stored on these instances.
  count = var.instances

  ami           = "resolve:ssm:/aws/service/ami-amazon-linux-latest/al2023-ami-kernel-default-arm64"
  instance_type = "t4g.nano"
  ebs_optimized = true
  tags          = { Name = "web-${count.index + 1}", "alarmloop:fleet" = "demo" }

  metadata_options {
    http_tokens = "required"
  }
}

module "scaler" {
  source = "../../modules/scaler"

  name        = "demo"
  alarm_slots = { "00" = "file:${path.module}/cpu.yaml,BaselineThreshold=0" }

  # The defaults are far more careful, and would make this a long demo.
  warmup               = "0s"
  outside_start_grace  = "0s"
  scale_in_delay       = "10s"
  max_step_in          = 2
  max_scale_in_percent = 100

  # These instances have no load balancer, and no work to lose.
  allow_undrained_stops = true
}
