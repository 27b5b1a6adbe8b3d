"""Measures Backscroll beside its peers and against its own targets. See docs/benchmarks.md."""
