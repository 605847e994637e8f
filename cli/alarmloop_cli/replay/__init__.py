"""`alarmloop scaler replay`: the deployed scaler and its peers on a recorded load."""
