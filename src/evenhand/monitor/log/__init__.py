"""What a monitor records: its counts, its events and its alarm."""
