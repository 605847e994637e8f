"""Benchmarks. `make bench` runs them all; docs/benchmarks.md holds the results."""
