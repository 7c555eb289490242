import json

import pytest

from proteus_bot.llm import BadRequestError, Media, Message, Request, ToolCall, ToolResult, ToolSpec
from tests.providers.kit import ask, refused, said

EVERYTHING = Request(
    [
        Message.user("read", Media("application/pdf", b"%PDF")),
        Message.assistant("", ToolCall("call_1", "f", {})),
        Message.tool(ToolResult("call_1", "f", "r")),
        Message.user("and?"),
    ],
    system="Be brief.",
    tools=(ToolSpec("f", "", {"type": "object"}),),
    allow_calls=False,
    max_tokens=5,
    temperature=0.5,
    schema={"type": "object"},
)


@pytest.mark.parametrize(
    ("complaint", "gone", "new"),
    [
        (
            "'max_tokens' is unsupported. Use 'max_completion_tokens'",
            '"max_tokens',
            "max_completion",
        ),
        ("extra_forbidden: body.stream_options", "stream_options", None),
        ("Unsupported parameter: 'temperature'", "temperature", None),
        ("tool_choice is not supported", '"tools"', None),
        ("'messages[0].role' does not support 'system'", '"system"', None),
        ("This response_format type is unavailable now", "json_schema", "json_object"),
        ("Tool call id was call_1 but must be a-z, A-Z, 0-9, with a length of 9", "call_1", None),
        ("Unexpected role 'user' after role 'tool'", None, "Noted."),
        ("Input tag 'file' is not one of 'text', 'document_url'", "file_data", "document_url"),
        ("The reasoning_content must be passed back to the API", None, "reasoning_content"),
        ("Function call is missing a thought_signature", None, "skip_thought_signature"),
        ("Function tools with reasoning_effort are not supported for m", None, "reasoning_effort"),
    ],
)
async def test_a_complaint_is_cured_and_remembered(connect, host, complaint, gone, new):
    provider = connect(refused(complaint), said(), said())
    await ask(provider, EVERYTHING)
    await ask(provider, EVERYTHING)
    first, second, third = map(json.dumps, host.bodies)
    assert gone is None or (gone in first and gone not in second)
    assert new is None or (new not in first and new in second)
    assert third == second


async def test_a_change_that_did_not_help_is_forgotten(connect, host):
    complaint = refused("Cannot read the message 'what temperature is it?'")
    provider = connect(complaint, complaint, said())
    with pytest.raises(BadRequestError):
        await ask(provider, EVERYTHING)
    await ask(provider, EVERYTHING)
    assert host.bodies[-1] == host.bodies[0]


async def test_a_model_that_needs_responses_says_so(connect):
    tools = refused("Function tools with reasoning_effort are not supported")
    with pytest.raises(BadRequestError, match="LLM_PROVIDER=responses"):
        await ask(connect(tools, refused("'reasoning_effort' does not support 'none'")), EVERYTHING)
