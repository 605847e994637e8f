"""Repeats an alarm's notification until it clears."""
