"""How hosts that share a wire format differ, and how to tell from what they complain of.

An adapter starts with the commonest form of a request. When the host refuses it, the adapter
looks the complaint up here and asks again. A change is remembered only if the host then accepts.
"""

from dataclasses import dataclass
from typing import Any, Literal


@dataclass(frozen=True, slots=True, kw_only=True)
class Quirks:
    max_tokens_field: str = "max_tokens"
    default_max_tokens: int = 32_000
    """The output cap where the wire demands one and none is set. Thinking counts toward it."""
    stream_options: bool = True
    temperature: bool = True
    tool_choice: bool = True
    cache_control: bool = True
    cache_lifetimes: bool = True
    cache_keys: bool = True
    system_role: bool = True
    schema: Literal["native", "json", "prompt"] = "native"
    pdf_part: Literal["file", "document_url"] = "file"
    own_call_ids: bool = True
    """The host takes its own call ids back, whatever their form, and even if they repeat."""
    short_call_ids: bool = False
    """Call ids must be nine letters or digits."""
    user_after_tool: bool = True
    """A user's message may come straight after a tool's result."""
    calls_without_tools: bool = True
    """History may hold calls although the request lists no tools."""
    reasoning_with_tools: bool = True
    reasoning_content: Literal["echo", "always", "never"] = "echo"
    reasoning_field: bool = True
    """A message's `reasoning` is accepted back."""
    signed_calls: bool = False
    """Calls in the history need a thought signature, or the stand-in for one."""
    encrypted_reasoning: bool = True
    replay_reasoning: bool = True
    thinking: bool = True
    """The `think` or `thinking` field of `extra_body` is accepted."""
    starts_in_thought: bool = False
    """Answers begin with reasoning that has a `</think>` but no opening tag."""


@dataclass(frozen=True, slots=True)
class Complaint:
    pattern: str
    change: dict[str, Any]
    lasting: bool = True
    """False when the fault is in one request, and says nothing about the host."""
    disguised: bool = False
    """It may come as an overflow, a lack of credit or a 500, and not only as a bad request."""


_SCHEMA_FIELD = r"response_format|json_schema|output_config|text\.format|structured output"
_OUTPUT_CAP = r"max_(new_|completion_)?tokens|maximum context length|output tokens"
_UNKNOWN_FIELD = (
    r"(unknown|unrecognized|unsupported|unexpected|extra|additional|invalid) (request )?"
    r"(field|param|argument|key|propert|input|name|body)"
)
_CALL_ID = r"(call|tool_use)(s\W+\d+\W*)?\W?[ _.]\W?ids?\b|length of 9|id\W.{0,30}match pattern"

COMPLAINTS = (
    Complaint(r"max_completion_tokens", {"max_tokens_field": "max_completion_tokens"}),
    Complaint(_OUTPUT_CAP, {"default_max_tokens": 8192}, disguised=True),
    Complaint(r"max_tokens: 8192 > ", {"default_max_tokens": 4096}),
    Complaint(r"stream_options|include_usage", {"stream_options": False}),
    Complaint(r"temperature.{0,40}(range|between|less|greater)", {"temperature": False}, False),
    Complaint(r"temperature", {"temperature": False}),
    Complaint(r"tools with reasoning_effort", {"reasoning_with_tools": False}),
    Complaint(r"tool_choice", {"tool_choice": False}),
    Complaint(r"\bttl\b|cache_control", {"cache_lifetimes": False}),
    Complaint(r"prompt_cache_key", {"cache_keys": False}),
    Complaint(r"cache_control", {"cache_control": False}),
    Complaint(r"not support 'system'|system role|developer instruction", {"system_role": False}),
    Complaint(r"invalid (json )?schema|\.schema|schema is too", {"schema": "prompt"}, False),
    Complaint(_SCHEMA_FIELD, {"schema": "json"}),
    Complaint(_SCHEMA_FIELD + "|json_object", {"schema": "prompt"}),
    Complaint(r"document_url", {"pdf_part": "document_url"}),
    Complaint(_CALL_ID, {"own_call_ids": False}),
    Complaint(r"tool call id|length of 9|id\W.{0,30}match pattern", {"short_call_ids": True}),
    Complaint(r"role 'user' after role 'tool'|roles must alternate", {"user_after_tool": False}),
    Complaint(r"(toolConfig|tools).{0,20}(must be defined|param)", {"calls_without_tools": False}),
    Complaint(
        r"must be passed back|reasoning_content.{0,9}missing", {"reasoning_content": "always"}
    ),
    Complaint(r"reasoning_content", {"reasoning_content": "never"}),
    Complaint(r"missing a .?thought.signature", {"signed_calls": True}),
    Complaint(r"encrypted content is not supported|\"include\"", {"encrypted_reasoning": False}),
    Complaint(
        r"bound to a different conversation|signature|encrypted.content|cannot be modified"
        r"|type 'reasoning'|'rs_",
        {"replay_reasoning": False},
        lasting=False,
    ),
    Complaint(r"\breasoning\b", {"reasoning_field": False}),
    Complaint(r"does not support thinking", {"thinking": False}),
    Complaint(r"expected `thinking`", {"thinking": False}, lasting=False),
    Complaint(_UNKNOWN_FIELD, {"cache_keys": False}),
)
