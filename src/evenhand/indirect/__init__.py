"""Indirect twins: where a person would stand in another group, and what the model decides there."""
