"""One adapter for each wire format that model hosts speak."""

from typing import TYPE_CHECKING

from proteus_bot.exports import on_first_use

if TYPE_CHECKING:
    from proteus_bot.providers.anthropic import Anthropic
    from proteus_bot.providers.embedding import OpenAIEmbedder
    from proteus_bot.providers.ollama import Ollama
    from proteus_bot.providers.openai_compat import OpenAICompat
    from proteus_bot.providers.openai_responses import OpenAIResponses
    from proteus_bot.providers.quirks import Quirks
    from proteus_bot.providers.transcription import OpenAITranscriber
else:
    __getattr__ = on_first_use(
        __name__,
        Anthropic="anthropic",
        Ollama="ollama",
        OpenAICompat="openai_compat",
        OpenAIEmbedder="embedding",
        OpenAIResponses="openai_responses",
        OpenAITranscriber="transcription",
        Quirks="quirks",
    )

__all__ = [
    "Anthropic",
    "Ollama",
    "OpenAICompat",
    "OpenAIEmbedder",
    "OpenAIResponses",
    "OpenAITranscriber",
    "Quirks",
]
