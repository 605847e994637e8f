output "head" {
  description = "One of internal, file, http, https, s3, alarmname and ignore. It is known at plan."
  value       = local.head

  precondition {
    condition     = length(local.problems) == 0
    error_message = join("\n", [for problem in local.problems : "alarm_slots: slot ${var.id} is ${jsonencode(substr(var.text, 0, 300))}: ${problem}"])
  }
}

output "target" {
  description = "What follows the head's colon: an alarm's name, or a file's address with its placeholders filled in."
  value       = local.head == "alarmname" ? local.target : local.location
}

output "content" {
  description = "The text of an internal: or file: source."
  value       = local.content
}
