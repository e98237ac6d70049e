"""The compiled inner loops of a dense network."""
