"""`make demo`: a real apply to a local AWS, then both modules at work."""
