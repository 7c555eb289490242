"""Speech to text through OpenAI's `/audio/transcriptions`, which many hosts offer."""

import io
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import PurePath

import aiohttp

from proteus_bot.llm import ServerError
from proteus_bot.providers.codec import mend
from proteus_bot.providers.endpoint import Endpoint
from proteus_bot.providers.failures import Failure

# Hosts go by the extension, and not all of them know those that voice notes come with.
_KNOWN_AS = {"": "ogg", "oga": "ogg", "opus": "ogg"}


@dataclass(kw_only=True, eq=False)
class OpenAITranscriber(Endpoint):
    """`base_url` ends in `/v1`."""

    extra_body: Mapping[str, str] | None = field(default=None, repr=False)
    """More form fields, such as `language`."""

    _path = "/audio/transcriptions"

    async def transcribe(self, audio: bytes, filename: str) -> str:
        form = aiohttp.FormData(
            {"model": self.model, "response_format": "json", **(self.extra_body or {})}
        )
        extension = "".join(filter(str.isalnum, PurePath(filename).suffix.lower()))
        name = f"audio.{_KNOWN_AS.get(extension, extension)}"
        form.add_field("file", io.BytesIO(audio), filename=name)
        body = await self._ask(form)
        match body:
            case {"text": str(text)}:
                return mend(text).strip()
            case {"error": _}:
                raise self._translate(Failure(body))
        raise ServerError("The transcription host's answer holds no text. Check the base URL.")
