"""The depth of JSON from outside, measured with no recursion."""

from typing import Any


def is_nested_deeper(data: dict[str, Any], most: int) -> bool:
    level: list[Any] = [data]
    for _ in range(most):
        values = (v for one in level for v in (one.values() if isinstance(one, dict) else one))
        if not (level := [value for value in values if isinstance(value, dict | list)]):
            return False
    return True
