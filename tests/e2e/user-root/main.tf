# A user's root. The tests copy it out of the checkout and fill in the modules' sources.

variable "name" { type = string }
variable "bucket" { type = string }
variable "alarm_file_url" { type = string }
variable "thorough" { type = bool }
variable "on_emulator" { type = bool }

variable "engines" {
  type    = map(string)
  default = { first = "sqs", second = "step_functions" }
}

data "aws_caller_identity" "current" {}
data "aws_region" "current" {}

locals {
  tags      = { suite = var.name }
  namespace = "Test/${var.name}"
  iam       = { permissions_boundary = aws_iam_policy.boundary.arn, path = "/alarmloop-test/" }
}

resource "aws_iam_policy" "boundary" {
  name = "${var.name}-boundary"
  policy = jsonencode({
    Version   = "2012-10-17"
    Statement = [{ Effect = "Allow", NotAction = "iam:*", Resource = "*" }]
  })
}

resource "aws_kms_key" "this" {
  deletion_window_in_days = 7
  policy = jsonencode({
    Version = "2012-10-17"
    Statement = [
      { Effect = "Allow", Action = "kms:*", Resource = "*", Principal = { AWS = "arn:aws:iam::${data.aws_caller_identity.current.account_id}:root" } },
      {
        Effect    = "Allow"
        Action    = ["kms:Encrypt", "kms:Decrypt", "kms:ReEncrypt*", "kms:GenerateDataKey*", "kms:DescribeKey"]
        Resource  = "*"
        Principal = { Service = ["events.amazonaws.com", "cloudwatch.amazonaws.com", "logs.${data.aws_region.current.region}.amazonaws.com"] }
      },
    ]
  })
}

resource "aws_sns_topic" "this" {
  for_each = toset(["first", "second", "escalation", "scaler", "examples"])

  name = "${var.name}-${each.key}"
}

# Two reminders whose long names differ only at the end.
module "reminder" {
  source   = "GIT//modules/reminder"
  for_each = var.engines

  name                = "${var.name}-a-name-far-too-long-for-any-role-or-function-to-carry-whole-${each.key}"
  engine              = each.value
  sns_topic_arn       = aws_sns_topic.this[each.key].arn
  alarm_name_prefixes = ["${var.name}/watched/"]
  alarm_tags          = { remind = var.name }
  message_format      = "event" # Its attributes number the notifications.
  interval            = "10s"
  max_retries         = null
  ack_link            = { enabled = each.key == "first" }
  dashboard           = each.key == "first"

  rules = [
    { alarm_name_prefixes = ["${var.name}/watched/limited"], max_retries = 3 },
    { alarm_name_prefixes = ["${var.name}/watched/weekly"], interval = "7d" },
    { alarm_name_prefixes = ["${var.name}/watched/text"], message_format = "text" },
    { alarm_name_prefixes = ["${var.name}/watched/auto"], message_format = "auto" },
    {
      alarm_name_prefixes = ["${var.name}/watched/escalated-${each.key}"]
      escalations         = [{ sns_topic_arn = aws_sns_topic.this["escalation"].arn, after = "10s", message_format = "cloudwatch" }]
    },
  ]

  iam         = local.iam
  kms_key_arn = aws_kms_key.this.arn
  tags        = local.tags
}

resource "aws_vpc" "this" {
  cidr_block = "10.0.0.0/24"
}

resource "aws_subnet" "this" {
  count = 2

  vpc_id     = aws_vpc.this.id
  cidr_block = cidrsubnet(aws_vpc.this.cidr_block, 1, count.index)
}

resource "aws_lb_target_group" "web" {
  port                 = 80
  protocol             = "HTTP"
  vpc_id               = aws_vpc.this.id
  deregistration_delay = 0
}

# The last one is a stranger to the fleet.
resource "aws_instance" "this" {
  count = 6

  ami           = "resolve:ssm:/aws/service/ami-amazon-linux-latest/al2023-ami-kernel-default-arm64"
  instance_type = "t4g.nano"
  subnet_id     = aws_subnet.this[0].id
  tags          = count.index < 5 ? { "alarmloop:fleet" = var.name } : {}

  lifecycle {
    ignore_changes = [ami]
  }
}

resource "aws_s3_object" "cpu" {
  bucket = var.bucket
  key    = "cpu.yaml"
  source = "cpu.yaml"
}

module "scaler" {
  source = "GIT//modules/scaler"

  name                 = var.name
  max_instances        = 4
  max_scale_in_percent = 100 # The default would make each scale-in wait ten minutes for the last.
  warmup               = "0s"
  outside_start_grace  = "0s"
  scale_in_delay       = "10s"
  target_group_arns    = [aws_lb_target_group.web.arn]
  sns_topic_arn        = aws_sns_topic.this["scaler"].arn
  placeholders         = { Namespace = local.namespace }
  dashboard            = true

  # One alarm from three sources, so the group scores it once.
  alarm_slots = {
    "00" = "file:cpu.yaml,BaselineThreshold=0,AlarmGroup=cpu"
    "01" = "${var.alarm_file_url}, baselinethreshold=0, alarmgroup=cpu"
    "02" = "s3://${aws_s3_object.cpu.id},BaselineThreshold=0,AlarmGroup=cpu"
    "03" = "alarmname:${var.name}/backlog"
    "04" = "ignore:internal:ec2.scaleup.alarm-memory-gt-66pc.yaml"
  }

  iam         = local.iam
  kms_key_arn = aws_kms_key.this.arn
  tags        = local.tags
}

resource "aws_iam_role" "viewer" {
  name = "${var.name}-viewer"
  assume_role_policy = jsonencode({
    Version   = "2012-10-17"
    Statement = [{ Effect = "Allow", Action = "sts:AssumeRole", Principal = { AWS = "arn:aws:iam::${data.aws_caller_identity.current.account_id}:root" } }]
  })
}

resource "aws_iam_role_policy" "viewer" {
  for_each = { reminder = module.reminder["first"], scaler = module.scaler }

  name   = each.key
  role   = aws_iam_role.viewer.name
  policy = each.value.viewer_policy_json
}

# These two need an image with a web server or a worker, which only the emulator can pretend.
module "web_fleet_example" {
  source = "GIT//examples/scaler-web-fleet"
  count  = var.on_emulator ? 1 : 0

  name                = "${var.name}-web"
  vpc_id              = aws_vpc.this.id
  subnet_ids          = aws_subnet.this[*].id
  ami                 = "ami-0a1b2c3d4e5f60718"
  instances           = 3
  min_instances       = 1
  warmup              = "0s"
  outside_start_grace = "0s"
  scale_in_delay      = "0s"
}

module "workers_example" {
  source = "GIT//examples/scaler-workers"
  count  = var.on_emulator ? 1 : 0

  name                = "${var.name}-jobs"
  subnet_ids          = aws_subnet.this[*].id
  ami                 = "ami-0a1b2c3d4e5f60718"
  instances           = 2
  warmup              = "0s"
  outside_start_grace = "0s"
  scale_in_delay      = "0s"
}

module "sqs_example" {
  source = "ARCHIVE//examples/reminder-sqs"
  count  = var.thorough ? 1 : 0

  sns_topic_arn = aws_sns_topic.this["examples"].arn
  alarm_names   = ["${var.name}/example"]
}

module "load_balancer_example" {
  source = "ARCHIVE//examples/scaler-load-balancer"
  count  = var.thorough ? 1 : 0

  fleet_tags        = { empty-fleet = var.name }
  load_balancers    = ["app/one/1", "app/two/2"]
  target_group_arns = []
}

output "stack" {
  value = {
    topics       = { for name, topic in aws_sns_topic.this : name => topic.arn }
    reminders    = module.reminder
    scaler       = module.scaler
    viewer       = aws_iam_role.viewer.arn
    namespace    = local.namespace
    fleet        = slice(aws_instance.this[*].id, 0, 5)
    stranger     = aws_instance.this[5].id
    target_group = aws_lb_target_group.web.arn
    web_fleet    = one(module.web_fleet_example)
    workers      = one(module.workers_example)
  }
}
