"""Drawn data with exact truth, in the layouts of the three benchmarks."""
