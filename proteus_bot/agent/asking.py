"""One call to the model, from any provider, with its text screened before anyone sees it."""

from contextlib import aclosing
from dataclasses import replace

from proteus_bot.agent.events import TextRetracted
from proteus_bot.agent.inputs import RunInputs
from proteus_bot.llm import Completed, Provider, Request, Response, StreamError, TextDelta
from proteus_bot.llm.markup import Screen, corrections
from proteus_bot.logs import get_logger

log = get_logger(__name__)


async def ask(provider: Provider, request: Request, inputs: RunInputs) -> tuple[Response, bool]:
    """The response, and whether it is void since the model wrote a call as text and made none."""
    text = _Text(request, inputs)
    try:
        response = await (
            _stream(provider, request, text) if inputs.streams else provider.complete(request)
        )
    except Exception:
        text.restart()
        raise
    answer = text.finish(response.text)
    if is_void := text.screen.wrote_call and not response.tool_calls:
        log.warning("The model wrote a tool call as text. Its host may lack a parser for calls.")
        answer = ""
    if inputs.streams:
        text.show_only(f"{answer}\n\n" if answer and response.tool_calls else answer)
    if answer != response.text:
        response = replace(response, message=replace(response.message, text=answer))
    return response, is_void


class _Text:
    """What the model has written so far, and how much of it has been shown."""

    def __init__(self, request: Request, inputs: RunInputs) -> None:
        self._tools, self._emit = tuple(tool.name for tool in request.tools), inputs.emit
        self._shown: list[str] = []
        self.restart()

    def restart(self) -> None:
        self._retract()
        self._written: list[str] = []
        self.screen = Screen(self._tools)

    def add(self, text: str) -> None:
        self._written.append(text)
        if passed := self.screen.feed(text):
            self._shown.append(passed)
            self._emit(TextDelta(passed))

    def finish(self, whole: str) -> str:
        if whole != "".join(self._written):
            self.screen = Screen(self._tools)
            self.screen.feed(whole)
        return self.screen.finish()

    def show_only(self, final: str) -> None:
        for event in corrections("".join(self._shown), final):
            if isinstance(event, TextDelta):
                self._emit(event)
            else:
                self._retract()

    def _retract(self) -> None:
        if self._shown:
            self._emit(TextRetracted(sum(map(len, self._shown))))
            self._shown.clear()


async def _stream(provider: Provider, request: Request, text: _Text) -> Response:
    response = None
    async with aclosing(provider.stream(request)) as events:
        async for event in events:
            if isinstance(event, TextDelta):
                text.add(event.text)
            elif isinstance(event, Completed):
                response = event.response
            else:
                text.restart()
    if response is None:
        raise StreamError("The provider's stream ended with no response.")
    return response
