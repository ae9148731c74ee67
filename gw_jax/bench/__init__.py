"""Throughput of the code that `reproduce` runs."""
