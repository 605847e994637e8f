"""Tools for working on alarmloop. Nothing here is deployed or installed."""
