"""Repairs, and their comparison on rows that they never saw."""
