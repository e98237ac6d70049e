"""Bounds on what a linear model or a ReLU network gives in a box."""
