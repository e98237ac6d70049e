"""The jobs behind the commands: each turns settings into a result."""
