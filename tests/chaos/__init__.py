"""Real bot processes under faults (`python -m tests.chaos`), and under a long load (`... soak`)."""
