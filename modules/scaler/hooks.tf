# Each hook is a Systems Manager document without parameters, so nothing at run time can change
# what it runs.

locals {
  hook_timeout = lookup(var.hooks, "timeout", null) == null ? null : module.durations.seconds["hooks.timeout"]
  # Where no timeout is set, as in alarmloop.scaler.core.fleet.hooks. Two days is the most allowed.
  longest_run = { before_serving = 3600, before_stop = 2 * local.day }

  hooks = merge(
    { for hook, document in aws_ssm_document.hook : hook => document.name },
    { timeout = local.hook_timeout },
  )

  hook_steps = {
    for hook in keys(local.hook_commands) : hook => {
      Linux   = { action = "aws:runShellScript", lines = local.shell_lines[hook] }
      MacOS   = { action = "aws:runShellScript", lines = local.shell_lines[hook] }
      Windows = { action = "aws:runPowerShellScript", lines = local.powershell_lines[hook] }
    }
  }
}

resource "aws_ssm_document" "hook" {
  for_each = local.hook_steps

  # The hook comes first, since a document's name must not begin with "aws" or "amazon".
  name          = "${replace(each.key, "_", "-")}-${module.function.name}"
  document_type = "Command"
  tags          = var.tags

  content = jsonencode({
    schemaVersion = "2.2"
    description   = "The ${each.key} hook of the fleet ${var.name}."
    mainSteps = [
      for platform, step in each.value : {
        name         = platform
        action       = step.action
        precondition = { StringEquals = ["platformType", platform] }
        inputs       = { runCommand = step.lines, timeoutSeconds = tostring(coalesce(local.hook_timeout, local.longest_run[each.key])) }
      }
    ]
  })
}
