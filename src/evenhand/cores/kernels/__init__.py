"""The compiled inner loops of dense networks and of forests."""
