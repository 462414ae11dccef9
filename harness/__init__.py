"""What the tests, the benchmarks and the manual's pictures share. It is not installed."""
