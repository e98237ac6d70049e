"""Sets a test up, checks it, and runs it in shards."""
