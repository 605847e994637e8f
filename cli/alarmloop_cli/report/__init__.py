"""`alarmloop reminder report`: how often alarms fired, and how fast people answered."""
