"""The scaler's data and decisions: pure functions of what was observed and of `now`.

Begin at decide.py, which joins the three packages: signals, sizing and fleet.
"""
