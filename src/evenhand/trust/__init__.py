"""Checks an audit itself: that it reached the model, that its twins are complete, and that the model confirms it."""
