"""One adapter per kind of model, and the fast paths."""
