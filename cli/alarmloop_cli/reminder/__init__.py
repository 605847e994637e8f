"""`alarmloop reminder ...`"""
