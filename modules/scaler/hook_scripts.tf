# The scripts that run each hook's command, and tell the Systems Manager agent how it ended.

locals {
  # Systems Manager would take {{ }} for a parameter, so such a command travels in base64, as does
  # one that is not ASCII. Any other stays readable, in the plan and in the console.
  shell_assignments = {
    for hook, text in local.hook_commands : hook => (
      can(regex("\\{\\{|[^[:ascii:]]", text))
      ? "hook=$(echo ${base64encode(text)} | base64 -d) || exit 1"
      : "hook='${replace(text, "'", "'\\''")}'"
    )
  }

  # The agent takes the exit codes 137, 168, 194 and 3010 for a timeout, a success or a request to
  # reboot. So the command runs in a shell of its own, and any failure is passed on as 1.
  shell_lines = {
    for hook, assignment in local.shell_assignments : hook => [
      assignment,
      "[ -n \"$HOME\" ] || HOME=$(eval echo \"~$(id -un)\")",
      "export HOME",
      # The agent waits for as long as any background process holds its output open.
      "output=$(mktemp) || exit 1",
      "sh -ec \"$hook\" </dev/null >\"$output\" 2>&1",
      "code=$?",
      "cat \"$output\"; rm -f \"$output\"",
      "[ $code -eq 0 ] || { echo \"The hook exited with $code.\" >&2; exit 1; }",
    ]
  }
  powershell_lines = {
    for hook, text in local.hook_commands : hook => [
      "powershell -NoProfile -NonInteractive -ExecutionPolicy Bypass -OutputFormat Text -EncodedCommand ${textencodebase64("$ErrorActionPreference = 'Stop'\n${text}\nif ($LASTEXITCODE) { exit $LASTEXITCODE }", "UTF-16LE")}",
      "if ($LASTEXITCODE -ne 0) { exit 1 }",
    ]
  }
}
