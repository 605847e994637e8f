output "seconds" {
  description = "Whole seconds under the same keys. A null stays null."
  value       = local.seconds

  precondition {
    condition     = length(local.problems) == 0
    error_message = join("\n", local.problems)
  }
}
