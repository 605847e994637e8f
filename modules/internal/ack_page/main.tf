module "function" {
  source = "../function"

  name            = var.name
  package         = "ackpage"
  imports         = ["reminder/**/*.py"]
  description     = "The page behind the acknowledge links of the reminder ${var.name}."
  serves_commands = false
  timeout_seconds = 30
  statements      = local.statements
  function        = var.function
  iam             = var.iam
  kms_key_arn     = var.kms_key_arn
  tags            = var.tags

  config = {
    name          = var.name
    region        = var.region
    ledger_table  = var.tables.ledger.name
    history_table = var.tables.history.name
  }
}

# With authorization NONE, the provider also adds the two permissions that make the URL public.
resource "aws_lambda_function_url" "this" {
  #checkov:skip=CKV_AWS_258:The link is opened from a phone with no AWS sign-in; its signed token is the check.
  region             = var.region
  function_name      = module.function.function_name
  authorization_type = "NONE"
}
