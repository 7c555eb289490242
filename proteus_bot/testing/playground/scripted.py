"""A stand-in for a model. It understands nothing: it knows a few phrases, and tools' names."""

import json
import re
from collections.abc import Sequence
from typing import Any

from proteus_bot.llm import Request, ToolCall, ToolResult, ToolSpec
from proteus_bot.testing.model import FakeModel, calls
from proteus_bot.testing.playground.people import BOT_USERNAME

_SECONDS_A_WORD = 0.035
_DEEPEST_EXAMPLE = 6
# The lines in brackets that the bot adds, and the mention that a group needs.
_NOT_TYPED = re.compile(rf"^\[.*\]$|@{BOT_USERNAME}\b", re.MULTILINE)

_INTRODUCTION = (
    "I am a **scripted stand-in**, not a model, so I know only the suggestions below. "
    "The rest is your real bot.\n\n"
    "For real answers, set `LLM_BASE_URL` and `LLM_MODEL` in `.env`."
)
_FORMATTING = """\
**Markdown** from a model becomes *styles*, `code` and [links](https://core.telegram.org/bots).

```python
@bot.tool(confirm=True)
async def refund(order_id: int) -> str:
    return await payments.refund(order_id)
```

> Tags such as <b> stay plain text."""
_STORY = "This one is long, so that you can press **Stop**.\n\n" + "\n".join(
    f"On night {night}, the keeper lit the lamp and counted {night + 1} ships."
    for night in range(1, 41)
)
_PHRASES: dict[str, str | ToolCall] = {
    "Show some formatting": _FORMATTING,
    "Roll a die": calls("roll_die", sides=20),
    "Order a pizza": calls("order_pizza", topping="mushroom", size="large"),
    "Tell a long story": _STORY,
}
_PLACEHOLDERS = {"string": "example", "integer": 1, "number": 1.5, "boolean": True, "array": []}


def scripted_model() -> FakeModel:
    return FakeModel(default=answer, pace=_SECONDS_A_WORD)


def phrases(tools: Sequence[ToolSpec]) -> dict[str, str | ToolCall]:
    """What the stand-in knows, less the calls to tools that this bot lacks."""
    names = {tool.name for tool in tools}
    return {k: step for k, step in _PHRASES.items() if isinstance(step, str) or step.name in names}


def example_call(tool: ToolSpec) -> str:
    """A message that makes the stand-in call this tool."""
    arguments = _example(tool.parameters, tool.parameters)
    return f"{tool.name} {json.dumps(arguments or {}, ensure_ascii=False)}"


def answer(request: Request) -> str | ToolCall:
    last = request.messages[-1]
    if request.schema:  # a router or a planner
        return json.dumps(_example(request.schema, request.schema))
    if last.results:
        return "\n\n".join(map(_retold, last.results))
    # Messages that queued up arrive as one. The last of them counts.
    typed = _NOT_TYPED.sub("", last.text).strip()
    tools = request.tools if request.allow_calls else ()
    for phrase, step in phrases(tools).items():
        if typed.lower().rstrip(".!?").endswith(phrase.lower()):
            return step
    for tool in tools:
        if match := re.search(rf"^{tool.name}\s*(\{{.*|\Z)", typed, re.MULTILINE | re.DOTALL):
            return _call(tool, match[1] or "{}")
    return _INTRODUCTION


def _call(tool: ToolSpec, arguments: str) -> str | ToolCall:
    try:
        return calls(tool.name, **json.loads(arguments))
    except (ValueError, RecursionError):
        return f"Write the arguments as a JSON object:\n\n{_fenced(example_call(tool))}"


def _retold(result: ToolResult) -> str:
    verb = "did not succeed" if result.is_error else "returned"
    return f"`{result.name}` {verb}:\n\n{_fenced(result.text)}"


def _fenced(text: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}\n{text}\n{fence}"


def _example(schema: Any, root: dict[str, Any], depth: int = 0) -> Any:
    """A small value of the shape that a JSON schema asks for."""
    if not isinstance(schema, dict) or depth > _DEEPEST_EXAMPLE:
        return None
    if "$ref" in schema:
        name = schema["$ref"].rpartition("/")[2]
        return _example(root.get("$defs", {}).get(name), root, depth + 1)
    if "const" in schema:
        return schema["const"]
    if listed := schema.get("examples") or schema.get("enum"):
        return listed[0]
    if choices := schema.get("anyOf") or schema.get("oneOf"):
        return _example(choices[0], root, depth + 1)
    if schema.get("type") == "object":
        fields = schema.get("properties", {})
        return {k: _example(fields.get(k), root, depth + 1) for k in schema.get("required", ())}
    return _PLACEHOLDERS.get(str(schema.get("type")))
