"""The engine: claims sessions, keeps their leases and retries them. No model and no channel."""
