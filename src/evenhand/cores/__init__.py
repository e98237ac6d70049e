"""Networks and forests as plain mathematics, which evenhand can run and train by itself."""
