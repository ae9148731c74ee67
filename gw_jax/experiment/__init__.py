"""Whole experiments: stages, the run folder, evaluation, benchmarks and the report."""
