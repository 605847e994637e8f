"""Keeps acting on a CloudWatch alarm until it clears. This package is what Lambda runs."""
