"""Bounds on what a forest gives in a box."""
