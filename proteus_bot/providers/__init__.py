"""One adapter for each wire format that model hosts speak."""

from proteus_bot.providers.anthropic import Anthropic
from proteus_bot.providers.ollama import Ollama
from proteus_bot.providers.openai_compat import OpenAICompat
from proteus_bot.providers.openai_responses import OpenAIResponses
from proteus_bot.providers.quirks import Quirks
from proteus_bot.providers.transcription import OpenAITranscriber

__all__ = ["Anthropic", "Ollama", "OpenAICompat", "OpenAIResponses", "OpenAITranscriber", "Quirks"]
