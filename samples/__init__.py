"""Generates what the runtimes write, for the demo, the tests and the benchmarks."""
