"""HTTP: chat, events, health and metrics."""
