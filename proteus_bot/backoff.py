"""How long to wait before trying again."""

import random


def backoff(failures: int, *, first: float = 0.25, longest: float = 30.0) -> float:
    """Doubles with each failure, with jitter so that replicas do not retry in step."""
    return min(first * 2.0 ** min(failures - 1, 20), longest) * random.uniform(0.5, 1)
