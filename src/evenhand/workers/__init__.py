"""Runs shards of work on threads, processes or a cluster, and keeps the finished ones."""
