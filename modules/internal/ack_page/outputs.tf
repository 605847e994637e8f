output "url" {
  description = "The page's address."
  value       = aws_lambda_function_url.this.function_url
}

output "role_policy_json" {
  description = "What the page's role must allow."
  value       = module.function.role_policy_json
}
