"""Results as people get them: the folder, the terminal summary and the report."""
