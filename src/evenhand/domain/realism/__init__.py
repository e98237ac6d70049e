"""What the real rows look like: how plausible a generated row is, and rows that resemble them."""
