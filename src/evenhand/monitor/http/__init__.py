"""The ways in over HTTP: the proxy, the middlewares and the operators' page."""
