"""A simulated AWS, in simulated time, for the deployed handlers to run against."""
