"""Benchmarks against other libraries. They need the `peers` extra, and are not DVC stages."""
