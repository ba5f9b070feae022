"""Comparing models: protocols, runs, intervals and the report."""
