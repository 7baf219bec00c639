"""Benchmarks. Each group is a module whose `run` takes the options and returns its figures."""
