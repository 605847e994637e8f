"""The error that ends a command with one line instead of a traceback."""


class UserError(Exception):
    """Says what is wrong and, where it can, what to do about it."""
