"""Runs a search method in shards, merges its findings, and traces them to neurons."""
