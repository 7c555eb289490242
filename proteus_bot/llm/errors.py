"""What can go wrong with a model call. Callers read the type and the fields, never the text."""

from proteus_bot.llm.provider import Usage


class LLMError(Exception):
    retryable: bool = False
    """Whether the same request may succeed if it is sent again."""

    def __init__(
        self,
        message: str = "",
        *,
        status: int | None = None,
        retry_after: float | None = None,
        retryable: bool | None = None,
    ) -> None:
        super().__init__(message)
        self.status = status
        self.retry_after = retry_after
        if retryable is not None:
            self.retryable = retryable


class AuthError(LLMError):
    """The key is missing, wrong or not allowed to use this model."""


class RateLimitError(LLMError):
    retryable = True


class QuotaError(RateLimitError):
    """The account is out of credit, so waiting does not help."""

    retryable = False


class BadRequestError(LLMError):
    """The host will not take this request."""


class ContextOverflowError(BadRequestError):
    """The prompt is too long for the model. A shorter one may succeed."""


class ServerError(LLMError):
    retryable = True


class TransportError(LLMError):
    """The host could not be reached, or did not answer in time."""

    retryable = True


class StreamError(LLMError):
    """The answer began, then stalled, ended early or stopped making sense."""

    retryable = True


class StructuredOutputError(LLMError):
    """No answer fitted the schema. `usage` is what the attempts cost."""

    def __init__(self, message: str = "", *, usage: Usage | None = None) -> None:
        super().__init__(message)
        self.usage = usage or Usage()


def may_be_refusal(error: Exception) -> bool:
    """Whether it is a 500, with which some hosts refuse a request. Any other 5xx is an outage."""
    return isinstance(error, LLMError) and error.status == 500


def is_passing(error: LLMError) -> bool:
    """Whether the host is down, busy or out of credit, and has not refused this request."""
    is_refusal = isinstance(error, BadRequestError)
    return isinstance(error, QuotaError) or (error.retryable and not is_refusal)
