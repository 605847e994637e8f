# Both modules under a company's rules: a permissions boundary, a role path, a customer managed
# key, a year of logs, private subnets, and tags. docs/accounts.md has what each needs.

locals {
  iam      = { permissions_boundary = var.permissions_boundary_arn, path = "/platform/" }
  function = { log_retention_days = 365, vpc = var.vpc }
}

module "reminder" {
  source = "../../modules/reminder"

  name                = "platform"
  sns_topic_arn       = var.sns_topic_arn
  alarm_name_prefixes = ["platform-"]

  iam         = local.iam
  function    = local.function
  kms_key_arn = var.kms_key_arn
  tags        = var.tags
}

module "scaler" {
  source = "../../modules/scaler"

  name          = "platform"
  sns_topic_arn = var.sns_topic_arn

  iam         = local.iam
  function    = local.function
  kms_key_arn = var.kms_key_arn
  tags        = var.tags
}
