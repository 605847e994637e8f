"""The scaler's data and decisions: pure functions of what was observed and of `now`."""
