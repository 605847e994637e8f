"""From the score to a size: one recommendation, and then one ordered list of limits."""
