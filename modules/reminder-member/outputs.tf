output "reader_role_arn" {
  description = "The role through which the reminder reads this account's alarms, if it was created here."
  value       = one(aws_iam_role.reader[*].arn)
}

output "rule_arn" {
  description = "The EventBridge rule that forwards the alarms."
  value       = aws_cloudwatch_event_rule.alarms.arn
}
