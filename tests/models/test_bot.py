import pytest

from proteus_bot import Bot, Settings
from proteus_bot.testing import TelegramSimulator

pytestmark = [pytest.mark.models, pytest.mark.timeout(900)]


async def test_a_call_a_card_a_press_and_an_answer(model_env, tmp_path):
    asked = []
    async with TelegramSimulator(timeout=400) as telegram:
        chat = telegram.private()
        own = {
            "PROTEUS_ALLOWED_USERS": str(chat.id),
            "PROTEUS_DATA_DIR": str(tmp_path),
            "PROTEUS_CONTEXT_TOKENS": "2000",
        }
        bot = Bot(settings=Settings.load(model_env | telegram.env | own))

        @bot.tool(confirm=True)
        def get_weather(city: str) -> str:
            """Get the current weather in a city."""
            asked.append(city)
            return "21 C, sunny"

        async with bot:
            chat.send("What is the weather in Paris?")
            card = await chat.reply()
            assert card.text.startswith("Approve get_weather?")
            assert "Paris" in card.text
            assert not asked

            chat.press("Approve")
            assert "21" in (await chat.reply()).text
    assert asked == ["Paris"]
