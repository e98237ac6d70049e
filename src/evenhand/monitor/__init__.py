"""The runtime guard: checks each decision against its twins as it is made."""
