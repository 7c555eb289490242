"""HTTP: the channel for callers, its routes, and metrics."""
