"""The test kit: a scripted model, a Bot API simulator, and a tester that runs a bot on both."""

from proteus_bot.testing.model import Cut, FakeModel, Hold, calls
from proteus_bot.testing.model_server import ModelServer
from proteus_bot.testing.telegram import TelegramSimulator
from proteus_bot.testing.tester import BotTester

__all__ = ["BotTester", "Cut", "FakeModel", "Hold", "ModelServer", "TelegramSimulator", "calls"]
