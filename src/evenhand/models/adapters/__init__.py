"""One adapter for each kind of model, and the readers that they share."""
