output "operator_policy_json" {
  description = "Give this to the people who will run the alarmloop command."
  value       = module.reminder.operator_policy_json
}
