"""Where a search starts."""
