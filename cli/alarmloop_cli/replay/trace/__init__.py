"""Reading a load trace from the files that people really have."""
