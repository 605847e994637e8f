output "alarm" {
  description = "PutMetricAlarm's arguments, with a marker for each deferred placeholder."
  value       = local.alarm

  precondition {
    condition     = length(local.problems) == 0
    error_message = join("\n", [for problem in local.problems : "alarm_slots: the alarm file of slot ${var.id}: ${problem}"])
  }
}
