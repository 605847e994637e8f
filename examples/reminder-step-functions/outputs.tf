output "state_machine_arn" {
  description = "Open this in the console to see each firing alarm's loop."
  value       = module.reminder.state_machine_arn
}
