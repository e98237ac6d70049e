"""Finds columns that restate a protected one, and proposes each as a link in the config's form."""
