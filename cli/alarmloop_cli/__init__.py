"""The `alarmloop` command."""
