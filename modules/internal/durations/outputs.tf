output "seconds" {
  description = "Whole seconds under the same keys. A null stays null."
  value       = local.seconds
}
