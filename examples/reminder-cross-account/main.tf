# One reminder, in a hub account, for the alarms of a member account too.

module "reminder" {
  source = "../../modules/reminder"

  name          = "hub"
  sns_topic_arn = var.sns_topic_arn
  all_alarms    = true
  members       = [{ account_id = var.member.account_id, regions = [var.member.region] }]
}

# Forwards the member's alarm events, and lets the hub read its alarms.
module "member" {
  source    = "../../modules/reminder-member"
  providers = { aws = aws.member }

  hub = module.reminder.hub
}
