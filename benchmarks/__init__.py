"""Measures the bot beside a peer. Run `python -m benchmarks --help`."""
