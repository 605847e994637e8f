"""The error that ends a command with one line instead of a traceback."""

READ_ONLY_POLICY = "docs/read-only-policy.json from alarmloop's repository"


class UserError(Exception):
    """Says what is wrong and, where it can, what to do about it."""
