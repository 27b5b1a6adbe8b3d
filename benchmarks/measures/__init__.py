"""The measurements. Each takes a `Bench` and prints its tables."""
