"""From slots, alarms and datapoints to the score."""
