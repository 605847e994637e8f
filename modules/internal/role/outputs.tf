output "arn" {
  description = "The role, once its policy is attached."
  value       = local.create ? aws_iam_role.this[0].arn : var.iam.existing_role.arn
  depends_on  = [aws_iam_role_policy.this]
}

output "policy_json" {
  description = "What the role may do. An existing role needs this attached by its owner."
  value       = local.policy
}
