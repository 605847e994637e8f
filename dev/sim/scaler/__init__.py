"""A fleet in simulated time: EC2, target groups and CloudWatch, with their delays and limits."""
