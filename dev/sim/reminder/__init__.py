"""The services around the reminder, simulated for its tests and benchmarks."""
