"""The reminder's seven promises, judged from outside.

`generator` draws a `Plan` from a seed. `play` runs it through the deployed handlers, and keeps
what a user could have seen as a `Night`. The `judges` compare that with each alarm's `Truth`.
"""
