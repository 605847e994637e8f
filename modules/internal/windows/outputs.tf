output "windows" {
  description = "Under the same keys, what alarmloop.windows.Window reads."
  value       = local.windows
}
