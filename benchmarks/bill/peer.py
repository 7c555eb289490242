"""The same agent on Pydantic AI, with all its caching on. It answers each line of its input."""

import base64
import json
import sys
from collections import defaultdict
from itertools import chain

from pydantic_ai import Agent, BinaryContent
from pydantic_ai.messages import ModelMessage
from pydantic_ai.models.anthropic import AnthropicModel, AnthropicModelSettings
from pydantic_ai.providers.anthropic import AnthropicProvider

from benchmarks.bill.week import CONTEXT_TOKENS, INSTRUCTIONS, TOOLS, open_case
from benchmarks.bots.common import spare_tools

# The library leaves a long history to its user. Cutting seldom and deep is kindest to the cache.
FULL_TOKENS = 0.8 * CONTEXT_TOKENS
TURNS_KEPT = 10

host = AnthropicProvider(base_url=sys.argv[1], api_key="none")
agent = Agent(
    AnthropicModel("fake-model", provider=host),
    instructions=INSTRUCTIONS,
    tools=[open_case, *spare_tools(TOOLS - 1)],
    model_settings=AnthropicModelSettings(
        max_tokens=1024,
        anthropic_cache_tool_definitions="1h",
        anthropic_cache_instructions="1h",
        anthropic_cache="5m",
    ),
)
chats: dict[int, list[list[ModelMessage]]] = defaultdict(list)

for chat, question, photo in map(json.loads, sys.stdin):
    photos = [BinaryContent(base64.b64decode(photo), media_type="image/png")] if photo else []
    result = agent.run_sync([*photos, question], message_history=list(chain(*chats[chat])))
    chats[chat].append(result.new_messages())
    if result.response.usage.input_tokens > FULL_TOKENS:
        del chats[chat][:-TURNS_KEPT]
    print(result.output, flush=True)
