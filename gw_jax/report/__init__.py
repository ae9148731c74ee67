"""Finished runs as an HTML page, as CSV and LaTeX tables, and as files of played games."""
