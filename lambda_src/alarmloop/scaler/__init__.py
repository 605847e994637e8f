"""Starts and stops the instances of a fleet from a point score over alarms."""
