"""Talking to a language model, with no vendor in sight."""

from proteus_bot.llm.embedding import Embedder
from proteus_bot.llm.errors import (
    AuthError,
    BadRequestError,
    ContextOverflowError,
    LLMError,
    QuotaError,
    RateLimitError,
    ServerError,
    StreamError,
    StructuredOutputError,
    TransportError,
)
from proteus_bot.llm.messages import Media, Message, Reasoning, ToolCall, ToolResult
from proteus_bot.llm.provider import (
    Completed,
    Finish,
    Provider,
    Request,
    Response,
    Restarted,
    StreamEvent,
    TextDelta,
    ToolSpec,
    Transcriber,
    Usage,
)
from proteus_bot.llm.recovery import Fallback, Retry
from proteus_bot.llm.structure import Structured, structured

__all__ = [
    "AuthError",
    "BadRequestError",
    "Completed",
    "ContextOverflowError",
    "Embedder",
    "Fallback",
    "Finish",
    "LLMError",
    "Media",
    "Message",
    "Provider",
    "QuotaError",
    "RateLimitError",
    "Reasoning",
    "Request",
    "Response",
    "Restarted",
    "Retry",
    "ServerError",
    "StreamError",
    "StreamEvent",
    "Structured",
    "StructuredOutputError",
    "TextDelta",
    "ToolCall",
    "ToolResult",
    "ToolSpec",
    "Transcriber",
    "TransportError",
    "Usage",
    "structured",
]
