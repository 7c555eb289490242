"""What a tool's schema and types add to how its arguments read on a card."""

import json
import re
from decimal import Decimal
from typing import Any

from proteus_bot.agent.arguments import Arguments
from proteus_bot.llm import ToolSpec
from proteus_bot.sent import Attachment

_NUMBER = re.compile(r"-?\d+(\.\d+)?")
_LONGEST_LABEL = 100


def labels_and_values(
    spec: ToolSpec, written: Arguments, validated: Arguments
) -> tuple[dict[str, str], dict[str, str]]:
    """As in `PendingCall`."""
    labels, values = {}, {}
    for name, schema in spec.parameters.get("properties", {}).items():
        if name not in written or not isinstance(schema, dict):
            continue
        if title := title_in(schema):
            labels[name] = title
        if value := _reading(written[name], validated.get(name), schema):
            values[name] = value
    return labels, values


def title_in(schema: Any) -> str:
    title = schema.get("title") if isinstance(schema, dict) else None
    return title.strip()[:_LONGEST_LABEL] if isinstance(title, str) else ""


def _reading(written: Any, validated: Any, schema: dict[str, Any]) -> str:
    """Digits need no quotes where they cannot mean two things."""
    if isinstance(validated, Attachment):
        return f"{json.dumps(validated.name, ensure_ascii=False)} ({written})"
    has_one_meaning = schema.get("type") == "string" or isinstance(validated, Decimal)
    is_digits = isinstance(written, str) and _NUMBER.fullmatch(written)
    return written if is_digits and has_one_meaning else ""
