"""The bots under measurement. Each runs as a process of its own."""
